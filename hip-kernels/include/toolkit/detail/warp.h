// CUDA's warp functions, each within its own half of a wave. A wave of 32 lanes has one half.
#pragma once

static constexpr __device__ int warpSize = 32;

namespace warpfit_cuda {

WARPFIT_DEVICE unsigned wave_lane() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }
WARPFIT_DEVICE unsigned lane() { return wave_lane() & 31; }

// The active lanes of this warp for which `holds` is true.
WARPFIT_DEVICE unsigned ballot(bool holds) { return (unsigned)(__ballot(holds) >> (wave_lane() & 32)); }

template <typename T> struct Words {
    int word[(sizeof(T) + 3) / 4];
};

// The value in `source`, a lane of the wave. A lane that only receives may pass an unset variable.
template <typename T> WARPFIT_DEVICE T read_lane(T value, unsigned source) {
    Words<T> words = {};
    __builtin_memcpy(&words, (const void*)&value, sizeof(T));
    for (int& word : words.word) word = __builtin_amdgcn_ds_bpermute(source << 2, word);
    __builtin_memcpy((void*)&value, &words, sizeof(T));
    return value;
}

#define WARPFIT_SHUFFLE(name, Operand, source)                                                                        \
    template <typename T> WARPFIT_DEVICE T name(__attribute__((maybe_undef)) T value, Operand operand, int width = 32) { \
        const unsigned self = wave_lane(), last = (width - 1) & 31, by = operand & 31;                                \
        return read_lane(value, source);                                                                              \
    }                                                                                                                 \
    template <typename T>                                                                                             \
    WARPFIT_DEVICE T name##_sync(unsigned, __attribute__((maybe_undef)) T value, Operand operand, int width = 32) {   \
        return name(value, operand, width);                                                                           \
    }
WARPFIT_SHUFFLE(shfl, int, (self & ~last) | (by & last))
WARPFIT_SHUFFLE(shfl_up, unsigned, (self & last) >= by ? self - by : self)
WARPFIT_SHUFFLE(shfl_down, unsigned, (self & last) + by <= last ? self + by : self)
WARPFIT_SHUFFLE(shfl_xor, int, (self ^ by) <= (self | last) ? self ^ by : self)
#undef WARPFIT_SHUFFLE

WARPFIT_DEVICE unsigned activemask() { return ballot(true); }
WARPFIT_DEVICE unsigned lanemask_lt() { return (1u << lane()) - 1; }
WARPFIT_DEVICE unsigned lanemask_eq() { return 1u << lane(); }
WARPFIT_DEVICE unsigned lanemask_gt() { return ~1u << lane(); }

WARPFIT_DEVICE unsigned ballot_sync(unsigned mask, int holds) { return ballot(holds) & mask; }
WARPFIT_DEVICE int any_sync(unsigned mask, int holds) { return ballot_sync(mask, holds) != 0; }
WARPFIT_DEVICE int all_sync(unsigned mask, int holds) { return ballot_sync(mask, !holds) == 0; }
WARPFIT_DEVICE int uni_sync(unsigned mask, int holds) { return all_sync(mask, holds) | all_sync(mask, !holds); }
WARPFIT_DEVICE int any(int holds) { return any_sync(~0u, holds); }
WARPFIT_DEVICE int all(int holds) { return all_sync(~0u, holds); }

// A wave's lanes are in step already, so this only orders their memory accesses.
WARPFIT_DEVICE void syncwarp(unsigned = ~0u) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

template <typename T> WARPFIT_DEVICE unsigned match_any_sync(unsigned mask, T value) {
    Words<T> own = {};
    __builtin_memcpy(&own, &value, sizeof(T));
    unsigned equal = 0;
    for (int other = 0; other < 32; other++) {
        bool same = true;
        for (int word : own.word) same &= shfl(word, other) == word;
        equal |= (unsigned)same << other;
    }
    return equal & ballot_sync(mask, true);
}

template <typename T> WARPFIT_DEVICE unsigned match_all_sync(unsigned mask, T value, int* are_equal) {
    const unsigned members = ballot_sync(mask, true);
    *are_equal = match_any_sync(mask, value) == members;
    return *are_equal ? members : 0;
}

// Combines the values of the active lanes in `mask`, and gives the result to each.
template <typename T, typename Op> WARPFIT_DEVICE T reduce(unsigned mask, T value, Op op) {
    const unsigned members = ballot_sync(mask, true);
    if (members == ~0u) {
        for (int step = 16; step > 0; step /= 2) value = op(value, shfl_xor(value, step));
        return value;
    }
    const int first = __builtin_ctz(members | 1u << 31);
    T total = shfl(value, first);
    for (int other = 1; other < 32; other++) {
        const T theirs = shfl(value, other);
        if (other > first && (members >> other & 1)) total = op(total, theirs);
    }
    return total;
}

#define WARPFIT_REDUCE(name, T, result)                            \
    WARPFIT_DEVICE T reduce_##name##_sync(unsigned mask, T value) { \
        return reduce(mask, value, [](T a, T b) -> T { return result; }); \
    }
WARPFIT_REDUCE(add, int, (unsigned)a + b)
WARPFIT_REDUCE(add, unsigned, a + b)
WARPFIT_REDUCE(min, int, a < b ? a : b)
WARPFIT_REDUCE(min, unsigned, a < b ? a : b)
WARPFIT_REDUCE(max, int, a < b ? b : a)
WARPFIT_REDUCE(max, unsigned, a < b ? b : a)
WARPFIT_REDUCE(and, unsigned, a & b)
WARPFIT_REDUCE(or, unsigned, a | b)
WARPFIT_REDUCE(xor, unsigned, a ^ b)
#undef WARPFIT_REDUCE

}  // namespace warpfit_cuda

// HIP has functions of these names, for 64 lanes.
#define __shfl warpfit_cuda::shfl
#define __shfl_up warpfit_cuda::shfl_up
#define __shfl_down warpfit_cuda::shfl_down
#define __shfl_xor warpfit_cuda::shfl_xor
#define __shfl_sync warpfit_cuda::shfl_sync
#define __shfl_up_sync warpfit_cuda::shfl_up_sync
#define __shfl_down_sync warpfit_cuda::shfl_down_sync
#define __shfl_xor_sync warpfit_cuda::shfl_xor_sync
#define __ballot warpfit_cuda::ballot
#define __any warpfit_cuda::any
#define __all warpfit_cuda::all
#define __ballot_sync warpfit_cuda::ballot_sync
#define __any_sync warpfit_cuda::any_sync
#define __all_sync warpfit_cuda::all_sync
#define __uni_sync warpfit_cuda::uni_sync
#define __match_any_sync warpfit_cuda::match_any_sync
#define __match_all_sync warpfit_cuda::match_all_sync
#define __reduce_add_sync warpfit_cuda::reduce_add_sync
#define __reduce_min_sync warpfit_cuda::reduce_min_sync
#define __reduce_max_sync warpfit_cuda::reduce_max_sync
#define __reduce_and_sync warpfit_cuda::reduce_and_sync
#define __reduce_or_sync warpfit_cuda::reduce_or_sync
#define __reduce_xor_sync warpfit_cuda::reduce_xor_sync
#define __syncwarp warpfit_cuda::syncwarp
#define __activemask warpfit_cuda::activemask
#define __lane_id warpfit_cuda::lane
#define __lanemask_lt warpfit_cuda::lanemask_lt
#define __lanemask_eq warpfit_cuda::lanemask_eq
#define __lanemask_gt warpfit_cuda::lanemask_gt
