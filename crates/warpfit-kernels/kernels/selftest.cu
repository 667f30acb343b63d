// The self-test's kernels. Each visit sets the item's bit, so 2^32 items need 512 MiB.
#include "warpfit.h"
using namespace warpfit;

// What the host reads back.
enum Tally { VISITED, REPEATED };

__device__ void visit(u32* bits, u64* tally, u64 x, u64 y, u64 width, u64 height) {
    // Neighbours go to different words, so a warp's atomics do not queue on one.
    const u64 item = y * width + x, words = (width * height + 31) / 32;
    const u32 bit = 1u << (item / words);
    if (atomicOr(&bits[item % words], bit) & bit) atomicAdd(&tally[REPEATED], 1ull);
}

extern "C" __global__ void direct(u32* bits, u64* tally, u64 width, u64 height) {
    const u64 x = thread_index<X>(), y = thread_index<Y>();
    if (x < width && y < height) visit(bits, tally, x, y, width, height);
}

extern "C" __global__ void strided(u32* bits, u64* tally, u64 width, u64 height) {
    for (u64 y : thread_stride<Y>(height))
        for (u64 x : thread_stride<X>(width)) visit(bits, tally, x, y, width, height);
}

extern "C" __global__ void sliced(u32* bits, u64* tally, u64 width, u64 height, Slice slice) {
    const u64 x = thread_index<X>(slice), y = thread_index<Y>(slice);
    const bool grid_covers = block_count<X>(slice) * blockDim.x >= width && block_count<Y>(slice) * blockDim.y >= height;
    if (grid_covers && x < width && y < height) visit(bits, tally, x, y, width, height);
}

// Knows nothing of slices, and so is right under them only as an automatic twin.
extern "C" __global__ void unsliced(u32* bits, u64* tally, u64 width, u64 height) {
    const u64 x = (u64)blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    const bool grid_covers = (u64)gridDim.x * blockDim.x >= width && gridDim.y == height;
    if (grid_covers && x < width) visit(bits, tally, x, y, width, height);
}

// Visits only if the block's reductions are right, whatever its lanes and warps.
extern "C" __global__ void reducing(u32* bits, u64* tally, u64 width, u64 height) {
    const u32 threads = block_threads(), rank = thread_rank();
    const bool right = block_sum(rank + 1) == threads * (threads + 1) / 2 &&
                       block_max(-1.0f - rank) == -1.0f && block_max(rank) == threads - 1 &&
                       warp_sum(1) == LANES;
    const u64 x = thread_index();
    if (right && x < width) visit(bits, tally, x, 0, width, height);
}

// Passes each index through the far end of `smem_bytes` of dynamic shared memory.
extern "C" __global__ void staging(u32* bits, u64* tally, u64 width, u64 height, u64 smem_bytes) {
    extern __shared__ u64 stage[];
    u64* last = stage + smem_bytes / sizeof(u64) - blockDim.x;
    last[threadIdx.x] = thread_index();
    __syncthreads();
    const u64 x = last[blockDim.x - 1 - threadIdx.x];
    if (x < width) visit(bits, tally, x, 0, width, height);
}

// Visits only once every block has arrived. The wait is bounded, so a wrong plan fails and does not hang.
extern "C" __global__ void waiting(u32* bits, u64* tally, u64 width, u64 height, u32* arrived) {
    __shared__ bool all_arrived;
    if (threadIdx.x == 0) {
        atomicAdd(arrived, 1u);
        all_arrived = false;
        for (u32 tries = 0; tries < (1u << 20) && !all_arrived; tries++) all_arrived = atomicAdd(arrived, 0u) == gridDim.x;
    }
    __syncthreads();
    if (all_arrived)
        for (u64 x : thread_stride(width)) visit(bits, tally, x, 0, width, height);
}

extern "C" __global__ void count(const u32* bits, u64* tally, u64 words) {
    u64 set = 0;
    for (u64 word : thread_stride(words)) set += __popc(bits[word]);
    if (set) atomicAdd(&tally[VISITED], set);
}
