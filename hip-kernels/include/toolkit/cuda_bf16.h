// CUDA's __nv_bfloat16 and __nv_bfloat162, computed in float.
#pragma once

#include "cuda_fp16.h"

namespace warpfit_cuda {

struct BrainFormat {
    static constexpr int FRACTION_BITS = 7;
    static WARPFIT_BOTH float decode(unsigned short bits) { return __builtin_bit_cast(float, (unsigned)bits << 16); }
    static WARPFIT_BOTH unsigned short encode(float x) {
        const unsigned bits = __builtin_bit_cast(unsigned, x);
        return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
    static WARPFIT_DEVICE float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
};

}  // namespace warpfit_cuda

#define WARPFIT_FORMAT warpfit_cuda::BrainFormat
#define WARPFIT_TYPE(suffix) __nv_bfloat16##suffix
#define WARPFIT_NAME(prefix, suffix) prefix##bfloat16##suffix
#define WARPFIT_SPLAT __bfloat162bfloat162
#include "detail/sixteen_bits.inc"

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;

#define __CUDA_BF16_TYPES_EXIST__
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
