// CUDA's __half and __half2.
#pragma once

#include "cuda_on_amd.h"
#include "detail/rounding.h"

namespace warpfit_cuda {

struct HalfFormat {
    static constexpr int FRACTION_BITS = 10;
    static WARPFIT_BOTH float decode(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
    static WARPFIT_BOTH unsigned short encode(float x) { return __builtin_bit_cast(unsigned short, (_Float16)x); }
    static WARPFIT_DEVICE float fma(float a, float b, float c) { return __builtin_fmaf16(a, b, c); }
};

}  // namespace warpfit_cuda

#define WARPFIT_FORMAT warpfit_cuda::HalfFormat
#define WARPFIT_TYPE(suffix) __half##suffix
#define WARPFIT_NAME(prefix, suffix) prefix##half##suffix
#define WARPFIT_SPLAT __half2half2
#include "detail/sixteen_bits.inc"

typedef __half half, nv_half, __nv_half;
typedef __half2 half2, nv_half2, __nv_half2;
typedef __half_raw __nv_half_raw;
typedef __half2_raw __nv_half2_raw;

#define __CUDA_FP16_TYPES_EXIST__
#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
