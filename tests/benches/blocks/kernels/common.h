// What the sweep's kernels share. Each takes an output, an input of random floats from 0 to 1, and
// one size: the items, or the length of a row. A second array follows the first in its buffer.
#pragma once

#include "warpfit.h"
using namespace warpfit;

#define KERNEL extern "C" __global__ void
#define EACH_COLUMN(i, n) for (int i = threadIdx.x; i < (n); i += blockDim.x)

typedef unsigned char u8;
typedef unsigned short bf16;

__device__ inline float widen(bf16 value) { return __uint_as_float(u32(value) << 16); }
__device__ inline bf16 narrow(float value) { return (__float_as_uint(value) + 0x8000) >> 16; }
__device__ inline float low(u32 pair) { return __uint_as_float(pair << 16); }
__device__ inline float high(u32 pair) { return __uint_as_float(pair & 0xffff0000); }
__device__ inline u32 pack(float low, float high) { return narrow(low) | u32(narrow(high)) << 16; }
__device__ inline float sigmoid(float value) { return 1 / (1 + __expf(-value)); }
