// Makes CUDA kernel source mean the same on an AMD GPU: each 64-lane wave acts as two 32-lane warps.
// It must come before the source, with this folder on the include path:
//
//     hipcc -I PREFIX/include/warpfit/amd/toolkit -include cuda_on_amd.h kernels.cu
#pragma once

#ifndef __HIP__
#error "cuda_on_amd.h is for HIP compilers"
#endif

#define WARPFIT_CUDA_ON_AMD 1

// The __CUDA_ARCH__ that the source sees. 890 is the last without clusters, and the first with fp8.
#ifndef WARPFIT_CUDA_ARCH
#define WARPFIT_CUDA_ARCH 890
#endif

#define WARPFIT_DEVICE __device__ inline __attribute__((always_inline))
#define WARPFIT_BOTH __host__ __device__ inline __attribute__((always_inline))
// Lets a function stand beside one of HIP's with the same parameters, and be chosen over it.
#define WARPFIT_PREFERRED __attribute__((enable_if(true, "")))

#ifdef __HIPCC_RTC__
#include "warpfit_rtc/language.h"
#else
#include "detail/runtime.h"
#endif

#include "detail/integers.h"
#include "detail/intrinsics.h"
#include "detail/warp.h"

// A loader learns from this symbol that the module's warps have 32 lanes.
#ifdef __HIP_DEVICE_COMPILE__
static __device__ __attribute__((used)) const int warpfit_cuda_on_amd = 32;
#ifndef __CUDA_ARCH__
#define __CUDA_ARCH__ WARPFIT_CUDA_ARCH
#endif
#endif

#define __CUDA_ARCH_LIST__ WARPFIT_CUDA_ARCH
#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 6
#define CUDA_VERSION 12060
#define CUDART_VERSION 12060

// Portable source would take its 64-lane branch on seeing these.
#undef __HIP_PLATFORM_AMD__
#undef __HIP_PLATFORM_HCC__
#undef __HIPCC__
#undef __AMDGCN_WAVEFRONT_SIZE
#undef __AMDGCN_WAVEFRONT_SIZE__
#undef __AMDGCN__
#undef __AMDGPU__
#undef __GFX8__
#undef __GFX9__
#ifdef __HIPCC_RTC__
#undef __HIP__
#undef __HIP_DEVICE_COMPILE__
#undef __HIPCC_RTC__
#endif
