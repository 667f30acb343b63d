// Kernels that know nothing of slices, each written in another way. All take blocks of 64 threads
// and a word of `out` and of `in` for each thread of the grid.
#if defined(__CUDACC__) && !defined(__CUDACC_RTC__)
#include <cooperative_groups.h>
#endif

typedef unsigned int u32;

#define KERNEL(name) extern "C" __global__ void name(u32* out, const u32* in)

__device__ inline u32 block_rank() { return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z); }
__device__ inline u32 blocks() { return gridDim.x * gridDim.y * gridDim.z; }
__device__ inline u32 rank() { return block_rank() * blockDim.x + threadIdx.x; }

KERNEL(plain) {
    const u32 i = ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
    out[i] += in[i] * 3 + gridDim.z;
}

KERNEL(early_return) {
    if (blockIdx.x == gridDim.x - 1 || threadIdx.x > 40 + blockIdx.y) return;
    out[rank()] += in[rank()] ^ blockIdx.z;
}

KERNEL(barriers) {
    __shared__ u32 partial[64];
    partial[threadIdx.x] = in[rank()];
    for (u32 half = 32; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    __syncthreads();
    out[rank()] += partial[0] + blockIdx.y;
}

KERNEL(dynamic_shared) {
    extern __shared__ float tile[];
    tile[threadIdx.x] = sqrtf(in[rank()]) / (1 + blockIdx.x);
    __syncthreads();
    out[rank()] += __float_as_uint(tile[63 - threadIdx.x] * gridDim.y);
}

struct Place {
    u32 rank, row;
};
__device__ __noinline__ u32 row() { return blockIdx.y; }
__device__ __noinline__ Place place(u32 shift) { return {rank(), row() << shift}; }
__device__ __noinline__ void add(u32* to, u32 value) { *to += value; }
__device__ __noinline__ void finish(u32* out, const u32* in) {
    const Place here = place(in[0] % 4);
    add(out + here.rank, in[here.rank] + here.row);
}
KERNEL(helpers) { finish(out, in); }

__device__ __noinline__ u32 descend(u32 depth) { return depth == 0 ? blockIdx.z : descend(depth - 1) * descend(depth / 2) + gridDim.x; }
KERNEL(recursion) { out[rank()] += descend(in[rank()] % 4); }

__device__ __noinline__ u32 twice(u32 value) { return 2 * value; }
__device__ __noinline__ u32 square(u32 value) { return value * value; }
KERNEL(function_pointer) {
    u32 (*volatile apply)(u32) = blockIdx.y % 2 ? twice : square;
    out[rank()] += apply(in[rank()]);
}

template <typename T, int FACTOR> __global__ void __launch_bounds__(64) scaled(T* __restrict__ out, const T* __restrict__ in) {
    const auto position = [] { return dim3(blockIdx); };
    out[rank()] += in[rank()] * FACTOR + position().x;
}
template __global__ void scaled<u32, 5>(u32*, const u32*);

KERNEL(grid_stride) {
    const u32 items = blocks() * 64, row = blockIdx.z * gridDim.y + blockIdx.y, width = gridDim.x * blockDim.x;
    for (u32 i = row * width + blockIdx.x * blockDim.x + threadIdx.x; i < items && i < (row + 1) * width; i += width) out[i] += in[i] + i;
}

// The block that finishes last adds up what the others wrote. Nobody waits.
KERNEL(last_block) {
    if (threadIdx.x != 0) return;
    out[64 * block_rank() + 2] = in[block_rank()];
    __threadfence();
    if (atomicInc(out, blocks()) != blocks() - 1) return;
    for (u32 block = 0; block < blocks(); ++block) out[1] += ((volatile u32*)out)[64 * block + 2];
}

KERNEL(compare_and_swap) {
    u32 *slot = out + blockIdx.y, seen = *slot, expected;
    do {
        expected = seen;
        seen = atomicCAS(slot, expected, expected + in[rank()]);
    } while (seen != expected);
}

KERNEL(work_queue) {
    for (u32 job; (job = atomicAdd(out, 1)) < blocks();) out[1 + job] = in[job] + 1;
}

#ifndef __HIP__
KERNEL(inline_assembly) {
    u32 row, rows;
    asm volatile("{ .reg .u32 t; mov.u32 t, %%ctaid.y; mov.u32 %0, t; mov.u32 %1, %%nctaid.y; }" : "=r"(row), "=r"(rows));
    out[rank()] += in[rank()] + row * 1000 + rows;
}

// A twin with variables of its own would start counting again.
__device__ u32 launches;
KERNEL(module_state) {
    if (rank() == 0) out[0] = ++launches;
}
#endif

#if defined(__HIP__) || !defined(__CUDACC_RTC__)
KERNEL(groups) {
    const auto grid = cooperative_groups::this_grid();
    const u32 i = grid.thread_rank();
    out[i] += in[i] + grid.size() + cooperative_groups::this_thread_block().group_index().y;
}
#endif
