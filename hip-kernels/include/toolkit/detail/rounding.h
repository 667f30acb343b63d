// Rounding that the 16-bit and 8-bit floating-point types share.
#pragma once

#include <limits>

namespace warpfit_cuda {

enum Rounding { rn, rz, rd, ru };

// A float that rounds to a narrower type as `x` itself would: if inexact, its last bit is set.
WARPFIT_BOTH float to_odd(double x) {
    const float nearest = (float)x;
    if (nearest == x || x != x) return nearest;
    const bool is_beyond = __builtin_fabs(nearest) > __builtin_fabs(x);
    return __builtin_bit_cast(float, (__builtin_bit_cast(unsigned, nearest) - is_beyond) | 1);
}
WARPFIT_BOTH float to_odd(float x) { return x; }

template <typename Integer> WARPFIT_BOTH float to_odd(Integer x) {
    if (sizeof(x) <= 2 || (x < 1 << 24 && (x >= 0 || (long long)x > -(1 << 24)))) return (float)x;
    if (sizeof(x) <= 4 || (x < 1ll << 53 && (x >= 0 || (long long)x > -(1ll << 53)))) return to_odd((double)x);
    // The same trick first, for the bits that a double cannot hold.
    return to_odd((double)(Integer)((x & ~(Integer)0x7ff) | ((x & 0x7ff) != 0 ? 0x800 : 0)));
}

// Out of range it saturates. NaN gives 0, or in 64 bits the sign bit alone.
template <typename Integer> WARPFIT_BOTH Integer to_integer(float x, Rounding mode = rz) {
    if (x != x) return sizeof(Integer) == 8 ? (Integer)(1ull << 63) : 0;
    x = mode == rn ? __builtin_rintf(x) : mode == rd ? __builtin_floorf(x) : mode == ru ? __builtin_ceilf(x) : x;
    constexpr Integer LOW = std::numeric_limits<Integer>::min(), HIGH = std::numeric_limits<Integer>::max();
    return x <= (float)LOW ? LOW : x >= (float)HIGH ? HIGH : (Integer)x;
}

}  // namespace warpfit_cuda

// Calls `each` with every integer type that the narrow types convert to and from.
#define WARPFIT_EACH_INTEGER(each)                                                                     \
    each(short) each(unsigned short) each(int) each(unsigned) each(long) each(unsigned long) each(long long) \
        each(unsigned long long)
