// What an ordinary build starts from: HIP's runtime header, with CUDA's warp size and attributes.
#pragma once

#ifdef HIP_INCLUDE_HIP_HIP_RUNTIME_H
#error "cuda_on_amd.h must come before HIP's headers: pass it with -include"
#endif

// This comes first, so that the field of hipDeviceProp_t keeps its name.
#include <hip/hip_runtime_api.h>
#define warpSize warpfit_wave_size
#include <hip/hip_runtime.h>
#undef warpSize

#include <assert.h>
#include <limits.h>
#include <stdint.h>

// CUDA's later arguments count blocks, and HIP's count waves. Neither changes what a kernel computes.
#undef __launch_bounds__
#define WARPFIT_FIRST(first, ...) first
#define __launch_bounds__(...) __attribute__((amdgpu_flat_work_group_size(1, WARPFIT_FIRST(__VA_ARGS__, 0))))

// What the launchers in a file of kernels use. Other host code needs translating.
typedef hipError_t cudaError_t;
typedef hipStream_t cudaStream_t;
#define cudaSuccess hipSuccess
#define cudaGetLastError hipGetLastError
#define cudaPeekAtLastError hipPeekAtLastError
#define cudaGetErrorString hipGetErrorString
#define cudaDeviceSynchronize hipDeviceSynchronize
#define cudaStreamSynchronize hipStreamSynchronize
