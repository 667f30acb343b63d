// Uses what the headers supply, as nvcc would take it. Both hiprtc and an ordinary build compile it.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>
#include <float.h>
#include <math_constants.h>
#include <stdint.h>

#include <cmath>
#include <cuda/std/limits>
#include <type_traits>

#ifdef __HIP_PLATFORM_AMD__
#error "portable source would take its 64-lane branch"
#endif

namespace cg = cooperative_groups;

static_assert(std::is_same_v<int64_t, long> && sizeof(half2) == 4 && alignof(float4) == 16);
static_assert(cuda::std::numeric_limits<int16_t>::min() == INT16_MIN && std::numeric_limits<float>::max() == FLT_MAX);

template <typename T> __global__ void __launch_bounds__(256, 2) soft_sign(const T* __restrict__ in, T* out, int64_t n) {
    const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    float peak = -CUDART_INF_F;
#pragma unroll 4
    for (int64_t i = warp.thread_rank(); i < n; i += warpSize) peak = max(peak, __ldg(in + i));
    const T scale = cg::reduce(warp, peak, cg::greater<float>());
    out[threadIdx.x] = __shfl_xor_sync(0xffffffff, in[threadIdx.x], 1) / (scale + T(std::sqrt(peak)));
    atomicAdd(out, T(min(threadIdx.x, warpSize)));
}
template __global__ void soft_sign(const half*, half*, int64_t);
template __global__ void soft_sign(const nv_bfloat16*, nv_bfloat16*, int64_t);

__global__ void quantise(const float4* in, __nv_fp8x4_e4m3* out, int* sums) {
    out[threadIdx.x] = __nv_fp8x4_e4m3(in[threadIdx.x]);
    sums[threadIdx.x] = __dp4a((int)__vsubss4(sums[0], 0x08080808), sums[1], __popc(__activemask()));
}
