// The self-test's plain CUDA kernels, written for 32 lanes. A thread visits its item only if every
// answer that it gets is the one that an NVIDIA GPU gives.
typedef unsigned long long u64;

constexpr unsigned FULL = 0xffffffff;

__device__ unsigned rank() { return threadIdx.x + blockDim.x * threadIdx.y; }

// As in selftest.cu. The block's rows follow each other along x.
__device__ void visit_if(bool right, unsigned* bits, u64* tally, u64 width, u64 height) {
    const u64 x = (u64)blockIdx.x * blockDim.x * blockDim.y + rank();
    const u64 item = blockIdx.y * width + x, words = (width * height + 31) / 32;
    if (!right || x >= width) return;
    const unsigned bit = 1u << (item / words);
    if (atomicOr(&bits[item % words], bit) & bit) atomicAdd(&tally[1], 1ull);
}

extern "C" __global__ void shuffles(unsigned* bits, u64* tally, u64 width, u64 height) {
    const int own = rank(), lane = own % 32, first = own - lane;
    int sum = own;
    for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_xor_sync(FULL, sum, step);
    bool right = sum == 32 * first + 496;
    right &= __shfl_sync(FULL, own, 37) == first + 5;
    right &= __shfl_sync(FULL, own, 1, 8) == own - own % 8 + 1;
    right &= __shfl_up_sync(FULL, own, 3) == (lane >= 3 ? own - 3 : own);
    right &= __shfl_down_sync(FULL, own, 3) == (lane < 29 ? own + 3 : own);
    right &= __shfl_down_sync(FULL, own, 2, 4) == (own % 4 < 2 ? own + 2 : own);
    right &= __shfl_xor_sync(FULL, own, 8, 8) == (own & 8 ? own - 8 : own);
    right &= __shfl_xor_sync(FULL, own + 0.1, 1) == (own ^ 1) + 0.1;
    visit_if(right, bits, tally, width, height);
}

extern "C" __global__ void votes(unsigned* bits, u64* tally, u64 width, u64 height) {
    const unsigned lane = rank() % 32, warp = rank() / 32;
    bool right = __ballot_sync(FULL, lane <= warp) == (2u << warp) - 1;
    right &= (__any_sync(FULL, warp % 2 && lane == 7) != 0) == warp % 2;
    right &= (__all_sync(FULL, warp % 2 || lane != 7) != 0) == warp % 2;
#if __CUDA_ARCH__ >= 700
    right &= __match_any_sync(FULL, lane / 8) == 0xffu << lane / 8 * 8;
#endif
#if __CUDA_ARCH__ >= 800
    right &= __reduce_add_sync(FULL, warp) == 32 * warp;
    if (lane >= 8) right &= __reduce_min_sync(0xffffff00, rank()) == 32 * warp + 8;
#endif
    visit_if(right, bits, tally, width, height);
}

// Neighbouring warps take different branches, and pass values through shared memory within each.
extern "C" __global__ void apart(unsigned* bits, u64* tally, u64 width, u64 height) {
    __shared__ unsigned passed[1024];
    const unsigned own = rank(), lane = own % 32;
    bool right = true;
    if (own / 32 % 2) {
        passed[own] = own;
        __syncwarp();
        right = passed[own ^ 31] == (own ^ 31) && __ballot_sync(FULL, lane % 2) == 0xaaaaaaaa;
    } else if (lane < 16) {
        right = __shfl_xor_sync(0xffff, own, 15) == (own ^ 15) && __ballot_sync(0xffff, 1) == 0xffff;
    }
    visit_if(right, bits, tally, width, height);
}

// NVRTC has these headers only where the toolkit is installed.
#if __has_include(<cuda_fp8.h>) && __CUDA_ARCH__ >= 800
#include <cuda_fp8.h>

extern "C" __global__ void narrow(unsigned* bits, u64* tally, u64 width, u64 height, __half* sums) {
    // The compiler does not know the height, and so cannot work out the answers.
    const float one = height, own = rank() % 32;
    bool right = __half_as_ushort(__float2half(2049 * one)) == 0x6800;
    right &= __half_as_ushort(__float2half_ru(2049 * one)) == 0x6801;
    right &= __bfloat16_as_ushort(__float2bfloat16(259 * one)) == 0x4382;
    right &= (float)(__float2bfloat16(own) * __float2bfloat16(0.5f) + __float2bfloat16(one)) == own / 2 + 1;
    right &= __nv_fp8_e4m3(1000 * one).__x == 0x7e && __nv_fp8_e5m2(-1.125f * one).__x == 0xbc;
    right &= (float)__nv_fp8_e4m3(0.3f * one) == 0.3125f;
    const __half2 pair = __shfl_sync(FULL, __floats2half2_rn(own, -own), 3);
    right &= __low2float(__hfma2(pair, pair, pair)) == 12 && __high2float(__hmax2(pair, __lowhigh2highlow(pair))) == 3;
    right &= __dp4a((int)(0x01ff0203 * (int)one), 0x04030201, 5) == 13;
    if (blockIdx.x == 0) {
        if (rank() < 6) atomicAdd(&sums[rank() % 2], __float2half(own));
        __syncthreads();
        if (rank() < 2) right &= (float)atomicAdd(&sums[rank()], __float2half(0)) == 6 + 3 * own;
    }
    visit_if(right, bits, tally, width, height);
}
#endif
