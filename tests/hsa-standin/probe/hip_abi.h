// The HIP 6 ABI. The runtime package ships no HIP headers.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct { uint32_t x, y, z; } dim3;
typedef void *Handle;
enum { TO_DEVICE = 1, TO_HOST = 2, ON_DEVICE = 3 };
enum { FUNC_MAX_THREADS = 0, FUNC_STATIC_LDS = 1, FUNC_VGPRS = 4 };
enum { OUT_OF_MEMORY = 2, NOT_READY = 600 };

const char *hipGetErrorName(int);
int hipGetDevicePropertiesR0600(void *, int), hipDeviceGetAttribute(int *, int, int);
int hipDeviceSynchronize(void), hipMemGetInfo(size_t *, size_t *);
int hipMalloc(void *, size_t), hipFree(void *), hipHostMalloc(void *, size_t, unsigned);
int hipMemset(void *, int, size_t), hipMemsetD32(void *, int, size_t);
int hipMemset2D(void *, size_t, int, size_t, size_t);
int hipMemcpy(void *, const void *, size_t, int);
int hipMemcpyAsync(void *, const void *, size_t, int, Handle);
int hipMemcpy2D(void *, size_t, const void *, size_t, size_t, size_t, int);
int hipStreamCreate(Handle *), hipStreamDestroy(Handle), hipStreamSynchronize(Handle);
int hipStreamQuery(Handle), hipStreamWaitEvent(Handle, Handle, unsigned);
int hipLaunchHostFunc(Handle, void (*)(void *), void *);
int hipEventCreate(Handle *), hipEventRecord(Handle, Handle), hipEventSynchronize(Handle);
int hipEventElapsedTime(float *, Handle, Handle);
int hipModuleLoadData(Handle *, const void *), hipModuleUnload(Handle);
int hipModuleGetFunction(Handle *, Handle, const char *), hipFuncGetAttribute(int *, int, Handle);
int hipModuleGetGlobal(void *, size_t *, Handle, const char *);
int hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *, Handle, int, size_t);
int hipModuleOccupancyMaxPotentialBlockSize(int *, int *, Handle, size_t, int);
int hipModuleLaunchKernel(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                          unsigned, Handle, void **, void **);
int hipModuleLaunchCooperativeKernel(Handle, unsigned, unsigned, unsigned, unsigned, unsigned,
                                     unsigned, unsigned, Handle, void **);
int hipLaunchKernel(const void *, dim3, dim3, void **, size_t, Handle);
Handle __hipRegisterFatBinary(const void *);
void __hipRegisterFunction(Handle, const void *, const char *, const char *, int, void *, void *,
                           void *, void *, void *);
int hiprtcCreateProgram(Handle *, const char *, const char *, int, const char **, const char **);
int hiprtcCompileProgram(Handle, int, const char **), hiprtcDestroyProgram(Handle *);
int hiprtcGetProgramLogSize(Handle, size_t *), hiprtcGetProgramLog(Handle, char *);
int hiprtcGetCodeSize(Handle, size_t *), hiprtcGetCode(Handle, char *);
