// What nvcc gives every file. Under hiprtc the source is preprocessed alone, and compiled behind
// hiprtc's own header, in which `HIDDEN_NAMES` of this crate are renamed to make room for these.
#pragma once

#define __CUDACC_RTC__ 1

// hiprtc's header defines these later. Until then they mark the kernels.
#define __global__ __global__
#define __device__ __device__
#define __host__ __host__
#define __shared__ __shared__
#define __constant__ __constant__
#define __forceinline__ __forceinline__
// CUDA's later arguments count blocks, and HIP's count waves. Neither changes what a kernel computes.
#define WARPFIT_FIRST(first, ...) first
#define __launch_bounds__(...) __attribute__((amdgpu_flat_work_group_size(1, WARPFIT_FIRST(__VA_ARGS__, 0))))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__ __align__

#include "c_library.h"

// ---- Vectors. HIP's have operators and constructors, so that `float4 v = {1}` would fill all four ----

#define WARPFIT_VECTORS(name, T)                                                         \
    struct name##1 { T x; };                                                             \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                   \
    struct name##3 { T x, y, z; };                                                       \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };        \
    WARPFIT_BOTH name##1 make_##name##1(T x) WARPFIT_PREFERRED { return {x}; }           \
    WARPFIT_BOTH name##2 make_##name##2(T x, T y) WARPFIT_PREFERRED { return {x, y}; }   \
    WARPFIT_BOTH name##3 make_##name##3(T x, T y, T z) WARPFIT_PREFERRED { return {x, y, z}; } \
    WARPFIT_BOTH name##4 make_##name##4(T x, T y, T z, T w) WARPFIT_PREFERRED { return {x, y, z, w}; }
WARPFIT_VECTORS(char, signed char)
WARPFIT_VECTORS(uchar, unsigned char)
WARPFIT_VECTORS(short, short)
WARPFIT_VECTORS(ushort, unsigned short)
WARPFIT_VECTORS(int, int)
WARPFIT_VECTORS(uint, unsigned)
WARPFIT_VECTORS(long, long)
WARPFIT_VECTORS(ulong, unsigned long)
WARPFIT_VECTORS(longlong, long long)
WARPFIT_VECTORS(ulonglong, unsigned long long)
WARPFIT_VECTORS(float, float)
WARPFIT_VECTORS(double, double)
#undef WARPFIT_VECTORS

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    template <typename Three, typename = decltype(Three::z)> constexpr dim3(const Three& v) : x(v.x), y(v.y), z(v.z) {}
    constexpr operator uint3() const { return {x, y, z}; }
};

// ---- Host code is never built, but its launches instantiate kernel templates ----

typedef struct CUstream_st* cudaStream_t;
typedef enum cudaError { cudaSuccess, cudaErrorInvalidValue } cudaError_t;
extern "C" int __hipPushCallConfiguration(dim3, dim3, size_t = 0, cudaStream_t = nullptr);
extern "C" int hipConfigureCall(dim3, dim3, size_t = 0, cudaStream_t = nullptr);
cudaError_t cudaGetLastError(), cudaPeekAtLastError(), cudaDeviceSynchronize(), cudaStreamSynchronize(cudaStream_t);
const char* cudaGetErrorString(cudaError_t);
