#include "warpfit.h"
using namespace warpfit;

extern "C" __global__ void add_one(u32* counts, u64 n) {
    if (thread_index() < n) counts[thread_index()] += 1;
}

extern "C" __global__ void add_one_strided(u32* counts, u64 n) {
    for (u64 i : thread_stride(n)) counts[i] += 1;
}

extern "C" __global__ void add_one_sliced(u32* counts, u64 n, Slice slice) {
    if (thread_index(slice) < n) counts[thread_index(slice)] += 1;
}

// Adds one through 4,096 static bytes and the last of `bytes` dynamic ones. One thread a block.
extern "C" __global__ void add_one_shared(u32* counts, u64 bytes) {
    extern __shared__ unsigned char dynamic[];
    __shared__ volatile unsigned char fixed[4096];
    fixed[blockIdx.x] = 1;
    ((volatile unsigned char*)dynamic)[bytes - 1] = fixed[blockIdx.x];
    counts[blockIdx.x] += ((volatile unsigned char*)dynamic)[bytes - 1];
}

extern "C" __global__ void add_cluster_size(u32* counts, u64 n) {
    u32 blocks;
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
    for (u64 i : thread_stride(n)) counts[i] += blocks;
}
