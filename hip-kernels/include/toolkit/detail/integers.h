// CUDA's integer functions that HIP lacks, or gives another meaning.
#pragma once

namespace warpfit_cuda {

// Applies `op` to each pair of `Part`s of two words.
template <typename Part, typename Op> WARPFIT_BOTH unsigned each_part(unsigned a, unsigned b, Op op) {
    constexpr int BITS = 8 * sizeof(Part);
    unsigned result = 0;
    for (int at = 0; at < 32; at += BITS) result |= (op((Part)(a >> at), (Part)(b >> at)) & ((1u << BITS) - 1)) << at;
    return result;
}

template <typename Part> WARPFIT_BOTH int saturate(int value) {
    constexpr int COUNT = 1 << 8 * sizeof(Part), LOW = (Part)-1 < 0 ? -COUNT / 2 : 0;
    return value < LOW ? LOW : value >= LOW + COUNT ? LOW + COUNT - 1 : value;
}

// `sum`, plus the products of the first `count` `A`s of `a` and `B`s of `b`.
template <typename A, typename B> WARPFIT_BOTH unsigned dot(unsigned a, unsigned b, unsigned sum, int count) {
    for (int at = 0; at < count; at++) sum += (A)(a >> 8 * sizeof(A) * at) * (B)(b >> 8 * at);
    return sum;
}

}  // namespace warpfit_cuda

// ---- Two or four integers in a word ----

#define WARPFIT_PARTS_OF(name, Type, result)                                     \
    WARPFIT_BOTH unsigned name(unsigned left, unsigned right) WARPFIT_PREFERRED { \
        typedef Type Part;                                                       \
        return warpfit_cuda::each_part<Part>(left, right, [](int a, int b) -> int { return result; }); \
    }
#define WARPFIT_PARTS(name, sign, result) \
    WARPFIT_PARTS_OF(name##2, sign short, result) WARPFIT_PARTS_OF(name##4, sign char, result)
#define WARPFIT_EITHER_SIGN(name, result) \
    WARPFIT_PARTS(name##s, signed, result) WARPFIT_PARTS(name##u, unsigned, result)
#define WARPFIT_ORDER(name, relation) \
    WARPFIT_EITHER_SIGN(__vcmp##name, -(a relation b)) WARPFIT_EITHER_SIGN(__vset##name, a relation b)
WARPFIT_PARTS(__vadd, unsigned, a + b)
WARPFIT_PARTS(__vsub, unsigned, a - b)
WARPFIT_PARTS(__vaddss, signed, warpfit_cuda::saturate<Part>(a + b))
WARPFIT_PARTS(__vaddus, unsigned, warpfit_cuda::saturate<Part>(a + b))
WARPFIT_PARTS(__vsubss, signed, warpfit_cuda::saturate<Part>(a - b))
WARPFIT_PARTS(__vsubus, unsigned, warpfit_cuda::saturate<Part>(a - b))
WARPFIT_PARTS(__vavgu, unsigned, (a + b + 1) / 2)
WARPFIT_PARTS(__vhaddu, unsigned, (a + b) / 2)
WARPFIT_PARTS(__vcmpeq, unsigned, -(a == b))
WARPFIT_PARTS(__vcmpne, unsigned, -(a != b))
WARPFIT_PARTS(__vseteq, unsigned, a == b)
WARPFIT_PARTS(__vsetne, unsigned, a != b)
WARPFIT_EITHER_SIGN(__vmin, a < b ? a : b)
WARPFIT_EITHER_SIGN(__vmax, a < b ? b : a)
WARPFIT_EITHER_SIGN(__vabsdiff, a < b ? b - a : a - b)
WARPFIT_ORDER(lt, <)
WARPFIT_ORDER(le, <=)
WARPFIT_ORDER(gt, >)
WARPFIT_ORDER(ge, >=)
#undef WARPFIT_ORDER
#undef WARPFIT_EITHER_SIGN
#undef WARPFIT_PARTS
#undef WARPFIT_PARTS_OF

WARPFIT_BOTH unsigned __vneg2(unsigned a) WARPFIT_PREFERRED { return __vsub2(0, a); }
WARPFIT_BOTH unsigned __vneg4(unsigned a) WARPFIT_PREFERRED { return __vsub4(0, a); }
WARPFIT_BOTH unsigned __vabs2(unsigned a) WARPFIT_PREFERRED { return __vabsdiffs2(a, 0); }
WARPFIT_BOTH unsigned __vabs4(unsigned a) WARPFIT_PREFERRED { return __vabsdiffs4(a, 0); }
WARPFIT_BOTH unsigned __vsadu4(unsigned a, unsigned b) WARPFIT_PREFERRED {
    return warpfit_cuda::dot<unsigned char, unsigned char>(__vabsdiffu4(a, b), 0x01010101, 0, 4);
}

// ---- Dot products ----

WARPFIT_DEVICE int __dp4a(int a, int b, int sum) WARPFIT_PREFERRED {
#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
    return __builtin_amdgcn_sdot4(a, b, sum, false);
#else
    return warpfit_cuda::dot<signed char, signed char>(a, b, sum, 4);
#endif
}
WARPFIT_DEVICE unsigned __dp4a(unsigned a, unsigned b, unsigned sum) WARPFIT_PREFERRED {
    return warpfit_cuda::dot<unsigned char, unsigned char>(a, b, sum, 4);
}
WARPFIT_DEVICE int __dp4a(char4 a, char4 b, int sum) WARPFIT_PREFERRED {
    return __dp4a(__builtin_bit_cast(int, a), __builtin_bit_cast(int, b), sum);
}
WARPFIT_DEVICE unsigned __dp4a(uchar4 a, uchar4 b, unsigned sum) WARPFIT_PREFERRED {
    return __dp4a(__builtin_bit_cast(unsigned, a), __builtin_bit_cast(unsigned, b), sum);
}

#define WARPFIT_DP2A(name, shift, sign)                                           \
    WARPFIT_DEVICE sign int name(sign int a, sign int b, sign int sum) WARPFIT_PREFERRED { \
        return warpfit_cuda::dot<sign short, sign char>(a, b >> shift, sum, 2);   \
    }
WARPFIT_DP2A(__dp2a_lo, 0, signed)
WARPFIT_DP2A(__dp2a_lo, 0, unsigned)
WARPFIT_DP2A(__dp2a_hi, 16, signed)
WARPFIT_DP2A(__dp2a_hi, 16, unsigned)
#undef WARPFIT_DP2A

// ---- Averages and differences, which overflow in HIP's versions ----

WARPFIT_DEVICE int __hadd(int a, int b) WARPFIT_PREFERRED { return ((long long)a + b) >> 1; }
WARPFIT_DEVICE int __rhadd(int a, int b) WARPFIT_PREFERRED { return ((long long)a + b + 1) >> 1; }
WARPFIT_DEVICE unsigned __uhadd(unsigned a, unsigned b) WARPFIT_PREFERRED { return ((long long)a + b) >> 1; }
WARPFIT_DEVICE unsigned __urhadd(unsigned a, unsigned b) WARPFIT_PREFERRED { return ((long long)a + b + 1) >> 1; }
WARPFIT_DEVICE unsigned __sad(int a, int b, unsigned sum) WARPFIT_PREFERRED {
    return sum + (a < b ? (unsigned)b - a : (unsigned)a - b);
}

// HIP's counts are unsigned, so that `__popc(a) - __popc(b)` would never be negative.
WARPFIT_DEVICE int __popc(unsigned bits) WARPFIT_PREFERRED { return __builtin_popcount(bits); }
WARPFIT_DEVICE int __popcll(unsigned long long bits) WARPFIT_PREFERRED { return __builtin_popcountll(bits); }

// HIP's goes through an array in scratch memory.
WARPFIT_DEVICE unsigned __byte_perm(unsigned low, unsigned high, unsigned picks) WARPFIT_PREFERRED {
    const unsigned bytes = (picks & 7) | (picks & 0x70) << 4 | (picks & 0x700) << 8 | (picks & 0x7000) << 12;
    return __builtin_amdgcn_perm(high, low, bytes);
}

// ---- min and max, whose mixed arguments convert as they do for `<` ----

#define WARPFIT_MIN_MAX(A, B)                                                       \
    WARPFIT_BOTH decltype((A)0 + (B)0) min(A a, B b) WARPFIT_PREFERRED {            \
        return __builtin_elementwise_min((decltype(a + b))a, (decltype(a + b))b);   \
    }                                                                               \
    WARPFIT_BOTH decltype((A)0 + (B)0) max(A a, B b) WARPFIT_PREFERRED {            \
        return __builtin_elementwise_max((decltype(a + b))a, (decltype(a + b))b);   \
    }
#define WARPFIT_EACH_MIX(A, B) WARPFIT_MIN_MAX(A, A) WARPFIT_MIN_MAX(A, B) WARPFIT_MIN_MAX(B, A) WARPFIT_MIN_MAX(B, B)
WARPFIT_EACH_MIX(int, unsigned)
WARPFIT_EACH_MIX(long, unsigned long)
WARPFIT_EACH_MIX(long long, unsigned long long)
WARPFIT_EACH_MIX(float, double)
#undef WARPFIT_EACH_MIX
#undef WARPFIT_MIN_MAX

#define WARPFIT_NAMED_MIN_MAX(prefix, T)                                        \
    WARPFIT_BOTH T prefix##min(T a, T b) WARPFIT_PREFERRED { return min(a, b); } \
    WARPFIT_BOTH T prefix##max(T a, T b) WARPFIT_PREFERRED { return max(a, b); }
WARPFIT_NAMED_MIN_MAX(u, unsigned)
WARPFIT_NAMED_MIN_MAX(ll, long long)
WARPFIT_NAMED_MIN_MAX(ull, unsigned long long)
#undef WARPFIT_NAMED_MIN_MAX

#define WARPFIT_OF_THREE(pick, suffix, T)                                                                     \
    WARPFIT_BOTH T __vi##pick##3_##suffix(T a, T b, T c) WARPFIT_PREFERRED { return pick(pick(a, b), c); }     \
    WARPFIT_BOTH T __viadd##pick##_##suffix(T a, T b, T c) WARPFIT_PREFERRED { return pick((T)((unsigned)a + b), c); }
WARPFIT_OF_THREE(min, s32, int)
WARPFIT_OF_THREE(max, s32, int)
WARPFIT_OF_THREE(min, u32, unsigned)
WARPFIT_OF_THREE(max, u32, unsigned)
#undef WARPFIT_OF_THREE
