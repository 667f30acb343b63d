// The AMD part of warpfit.h. Include that, not this.
#pragma once

#define WARPFIT_HIP 1

#ifdef WARPFIT_CUDA_ON_AMD
#define WARPFIT_LANES 32
#endif
// ROCm 7 drops the wave size macro; there, gfx9 has 64 lanes and later GPUs default to 32.
// With -mwavefrontsize64, define WARPFIT_LANES as 64. Run-time compilation does.
// Later clangs warn even of a test for the macro, so that is nested.
#if !defined(WARPFIT_LANES) && __clang_major__ < 20
#ifdef __AMDGCN_WAVEFRONT_SIZE__
#define WARPFIT_LANES __AMDGCN_WAVEFRONT_SIZE__
#endif
#endif
#if !defined(WARPFIT_LANES) && defined(__GFX9__)
#define WARPFIT_LANES 64
#elif !defined(WARPFIT_LANES)
#define WARPFIT_LANES 32
#endif

namespace warpfit {

// The value held by the lane whose index is this lane's xor `mask`. The whole warp must call it.
template <typename T> __device__ inline T shuffle_xor(T value, int mask) {
    return __shfl_xor(value, mask, WARPFIT_LANES);
}

// The value held by `lane`. The whole warp must call it.
template <typename T> __device__ inline T shuffle(T value, int lane) {
    return __shfl(value, lane, WARPFIT_LANES);
}

}  // namespace warpfit
