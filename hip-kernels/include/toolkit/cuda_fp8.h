// CUDA's 8-bit floating-point types, in software: gfx942's own have another bias and no negative zero.
#pragma once

#include "cuda_bf16.h"

#define __CUDA_FP8_TYPES_EXIST__

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

WARPFIT_BOTH __nv_fp8_storage_t __nv_cvt_float_to_fp8(float x, __nv_saturation_t saturation,
                                                      __nv_fp8_interpretation_t format) {
    if (x != x) return 0x7f;
    const bool is_e4m3 = format == __NV_E4M3;
    const unsigned fraction = is_e4m3 ? 3 : 2, bias = is_e4m3 ? 7 : 15, largest = is_e4m3 ? 0x7e : 0x7b;
    const unsigned bits = __builtin_bit_cast(unsigned, x), size = bits & 0x7fffffff, dropped = 23 - fraction;
    const unsigned sign = bits >> 31 << 7;
    if (size >> 23 <= 127 - bias) {
        return sign | (unsigned)__builtin_rintf(__builtin_fabsf(x) * (1 << (bias - 1 + fraction)));
    }
    const unsigned rounded = (size + (1u << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
    const unsigned code = rounded - ((127 - bias) << fraction);
    // After the largest value comes NaN in one format, and infinity in the other.
    return sign | (code <= largest ? code : largest + (saturation == __NV_NOSAT));
}

WARPFIT_BOTH __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t code, __nv_fp8_interpretation_t format) {
    if ((code & 0x7f) > (format == __NV_E4M3 ? 0x7e : 0x7c)) return {0x7fff};
    if (format == __NV_E5M2) return {(unsigned short)(code << 8)};
    // In a half's fields, the value is too small by the difference of the biases.
    return __half(256 * (float)__ushort_as_half((code & 0x80) << 8 | (code & 0x7f) << 7));
}

WARPFIT_BOTH __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t codes, __nv_fp8_interpretation_t format) {
    return {__nv_cvt_fp8_to_halfraw(codes, format).x, __nv_cvt_fp8_to_halfraw(codes >> 8, format).x};
}

#define WARPFIT_TO_FP8(Result, name, From, ...)                                                     \
    WARPFIT_BOTH Result __nv_cvt_##name(From x, __nv_saturation_t saturation, __nv_fp8_interpretation_t format) { \
        const auto code = [=](auto value) { return __nv_cvt_float_to_fp8(value, saturation, format); }; \
        return __VA_ARGS__;                                                                         \
    }
WARPFIT_TO_FP8(__nv_fp8_storage_t, double_to_fp8, double, code(warpfit_cuda::to_odd(x)))
WARPFIT_TO_FP8(__nv_fp8_storage_t, halfraw_to_fp8, __half_raw, code(__half(x)))
WARPFIT_TO_FP8(__nv_fp8_storage_t, bfloat16raw_to_fp8, __nv_bfloat16_raw, code(__nv_bfloat16(x)))
WARPFIT_TO_FP8(__nv_fp8x2_storage_t, float2_to_fp8x2, float2, code((float)x.x) | code((float)x.y) << 8)
WARPFIT_TO_FP8(__nv_fp8x2_storage_t, double2_to_fp8x2, double2,
               code(warpfit_cuda::to_odd((double)x.x)) | code(warpfit_cuda::to_odd((double)x.y)) << 8)
WARPFIT_TO_FP8(__nv_fp8x2_storage_t, halfraw2_to_fp8x2, __half2_raw, code(__half2(x).x) | code(__half2(x).y) << 8)
WARPFIT_TO_FP8(__nv_fp8x2_storage_t, bfloat16raw2_to_fp8x2, __nv_bfloat162_raw,
               code(__nv_bfloat162(x).x) | code(__nv_bfloat162(x).y) << 8)
#undef WARPFIT_TO_FP8

#define WARPFIT_FP8_TO(Integer) \
    WARPFIT_BOTH explicit operator Integer() const { return warpfit_cuda::to_integer<Integer>((float)*this); }

// One value, a pair and four. Every conversion is explicit, and saturates.
#define WARPFIT_FP8(One, Two, Four, FORMAT)                                                                   \
    struct alignas(1) One {                                                                                   \
        __nv_fp8_storage_t __x;                                                                               \
        One() = default;                                                                                      \
        template <typename Number, typename = decltype(Number() % 1)>                                         \
        WARPFIT_BOTH explicit One(Number x) : One(warpfit_cuda::to_odd(+x)) {}                                \
        WARPFIT_BOTH explicit One(float x) : __x(__nv_cvt_float_to_fp8(x, __NV_SATFINITE, FORMAT)) {}         \
        WARPFIT_BOTH explicit One(double x) : One(warpfit_cuda::to_odd(x)) {}                                 \
        WARPFIT_BOTH explicit One(__half x) : One((float)x) {}                                                \
        WARPFIT_BOTH explicit One(__nv_bfloat16 x) : One((float)x) {}                                         \
        WARPFIT_BOTH explicit operator __half() const { return __nv_cvt_fp8_to_halfraw(__x, FORMAT); }        \
        WARPFIT_BOTH explicit operator float() const { return __half(__nv_cvt_fp8_to_halfraw(__x, FORMAT)); } \
        WARPFIT_BOTH explicit operator double() const { return (float)*this; }                                \
        WARPFIT_BOTH explicit operator __nv_bfloat16() const { return (float)*this; }                         \
        WARPFIT_BOTH explicit operator bool() const { return (__x & 0x7f) != 0; }                             \
        WARPFIT_FP8_TO(char) WARPFIT_FP8_TO(signed char) WARPFIT_FP8_TO(unsigned char)                        \
        WARPFIT_EACH_INTEGER(WARPFIT_FP8_TO)                                                                  \
    };                                                                                                        \
    struct alignas(2) Two {                                                                                   \
        __nv_fp8x2_storage_t __x;                                                                             \
        Two() = default;                                                                                      \
        template <typename Pair, typename = decltype(One(Pair().y))>                                          \
        WARPFIT_BOTH explicit Two(Pair v) : __x(One(v.x).__x | One(v.y).__x << 8) {}                          \
        WARPFIT_BOTH explicit operator __half2() const { return __nv_cvt_fp8x2_to_halfraw2(__x, FORMAT); }    \
        WARPFIT_BOTH explicit operator float2() const { return __half22float2(__nv_cvt_fp8x2_to_halfraw2(__x, FORMAT)); } \
    };                                                                                                        \
    struct alignas(4) Four {                                                                                  \
        __nv_fp8x4_storage_t __x;                                                                             \
        Four() = default;                                                                                     \
        template <typename Pair>                                                                              \
        WARPFIT_BOTH explicit Four(Pair low, Pair high) : __x(Two(low).__x | (unsigned)Two(high).__x << 16) {} \
        WARPFIT_BOTH explicit Four(float4 v) : Four(make_float2(v.x, v.y), make_float2(v.z, v.w)) {}          \
        WARPFIT_BOTH explicit Four(double4 v) : Four(make_double2(v.x, v.y), make_double2(v.z, v.w)) {}       \
        WARPFIT_BOTH explicit operator float4() const {                                                       \
            const __half2 low = __nv_cvt_fp8x2_to_halfraw2(__x, FORMAT);                                      \
            const __half2 high = __nv_cvt_fp8x2_to_halfraw2(__x >> 16, FORMAT);                               \
            return make_float4(low.x, low.y, high.x, high.y);                                                 \
        }                                                                                                     \
    };
WARPFIT_FP8(__nv_fp8_e4m3, __nv_fp8x2_e4m3, __nv_fp8x4_e4m3, __NV_E4M3)
WARPFIT_FP8(__nv_fp8_e5m2, __nv_fp8x2_e5m2, __nv_fp8x4_e5m2, __NV_E5M2)
#undef WARPFIT_FP8
#undef WARPFIT_FP8_TO
