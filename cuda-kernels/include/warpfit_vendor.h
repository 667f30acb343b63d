// The NVIDIA part of warpfit.h. Include that, not this.
#pragma once

#define WARPFIT_CUDA 1
#define WARPFIT_LANES 32

namespace warpfit {

// The value held by the lane whose index is this lane's xor `mask`. The whole warp must call it.
template <typename T> __device__ inline T shuffle_xor(T value, int mask) {
    return __shfl_xor_sync(0xffffffffu, value, mask);
}

// The value held by `lane`. The whole warp must call it.
template <typename T> __device__ inline T shuffle(T value, int lane) {
    return __shfl_sync(0xffffffffu, value, lane);
}

}  // namespace warpfit
