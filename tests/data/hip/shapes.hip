// Kernels that differ only in their facts, each with and without a slice. None is ever executed.
#include "warpfit.h"
using warpfit::u64;

#define PAIR(name, bound, ...) \
  extern "C" __global__ __launch_bounds__(bound) void name(u64 tag) { __VA_ARGS__; } \
  extern "C" __global__ __launch_bounds__(bound) void name##_sliced(u64 tag, warpfit::Slice) { __VA_ARGS__; }
#define LDS(bytes) \
  __shared__ char tile[bytes]; tile[threadIdx.x] = tag; __syncthreads(); *(char *)tag = tile[tag]
// Naming a register as clobbered makes the kernel allocate up to it.
#define UP_TO(name) asm volatile("" ::: name)

PAIR(plain, 1024)
PAIR(bounds192, 192)
PAIR(lds13k, 1024, LDS(13000))
PAIR(lds40k, 512, LDS(40960))
PAIR(v81, 1024, UP_TO("v80"))
PAIR(v200, 256, UP_TO("v199"))
PAIR(s100, 1024, UP_TO("s99"))
