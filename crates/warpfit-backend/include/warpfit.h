// Device code that is right on 32 and 64 lanes, under any grid and in any slice that a plan picks.
// It needs no toolkit header, so NVRTC and hiprtc compile it as it is.
#pragma once

#include "warpfit_vendor.h"

namespace warpfit {

typedef unsigned int u32;
typedef unsigned long long u64;

enum Axis { X, Y, Z };

// ---- Warps ----

constexpr int LANES = WARPFIT_LANES;
constexpr int MAX_WARPS = 1024 / LANES;

__device__ inline u32 block_threads() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ inline u32 thread_rank() {
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}
__device__ inline u32 lane() { return thread_rank() % LANES; }
__device__ inline u32 warp() { return thread_rank() / LANES; }
__device__ inline u32 block_warps() { return block_threads() / LANES; }

// ---- Reductions ----

struct Sum {
    template <typename T> __device__ T operator()(T a, T b) const { return a + b; }
};
struct Max {
    template <typename T> __device__ T operator()(T a, T b) const { return a < b ? b : a; }
};
struct Min {
    template <typename T> __device__ T operator()(T a, T b) const { return b < a ? b : a; }
};

// Combines each run of `width` lanes, a power of two, and gives the result to all of them.
// The whole warp must call it.
template <typename T, typename Op> __device__ inline T warp_reduce(T value, Op op, int width = LANES) {
    for (int mask = width / 2; mask > 0; mask /= 2) value = op(value, shuffle_xor(value, mask));
    return value;
}

// Combines the whole block, which must be a whole number of warps, and gives the result to every
// thread. Every thread must call it; it may be called again at once.
template <typename T, typename Op> __device__ inline T block_reduce(T value, Op op) {
    __shared__ T partial[MAX_WARPS];
    value = warp_reduce(value, op);
    const u32 warps = block_warps();
    if (warps == 1) return value;
    if (lane() == 0) partial[warp()] = value;
    __syncthreads();
    // Lane i folds in lane i ^ mask only if that warp exists, so `op` needs no identity.
    const u32 mine = lane();
    value = partial[mine < warps ? mine : 0];
    for (u32 mask = MAX_WARPS / 2; mask > 0; mask /= 2) {
        const T other = shuffle_xor(value, mask);
        if ((mine ^ mask) < warps) value = op(value, other);
    }
    __syncthreads();
    return shuffle(value, 0);
}

template <typename T> __device__ inline T warp_sum(T value) { return warp_reduce(value, Sum()); }
template <typename T> __device__ inline T warp_max(T value) { return warp_reduce(value, Max()); }
template <typename T> __device__ inline T block_sum(T value) { return block_reduce(value, Sum()); }
template <typename T> __device__ inline T block_max(T value) { return block_reduce(value, Max()); }

// ---- Indices, in 64 bits ----

// The last argument of a kernel with an offset axis, in blocks. The backend appends it.
struct Slice {
    u64 offset[3];
    u64 grid[3];  // the logical grid on an offset axis, the launched grid on the others
};

#define WARPFIT_ON_AXIS(vector, axis) ((axis) == X ? (vector).x : (axis) == Y ? (vector).y : (vector).z)

template <Axis A = X> __device__ inline u64 block_index() { return WARPFIT_ON_AXIS(blockIdx, A); }
template <Axis A = X> __device__ inline u64 block_count() { return WARPFIT_ON_AXIS(gridDim, A); }
template <Axis A = X> __device__ inline u64 thread_index() {
    return block_index<A>() * WARPFIT_ON_AXIS(blockDim, A) + WARPFIT_ON_AXIS(threadIdx, A);
}
template <Axis A = X> __device__ inline u64 thread_count() {
    return block_count<A>() * WARPFIT_ON_AXIS(blockDim, A);
}

// The same in the logical grid, of which this launch is one slice.
template <Axis A = X> __device__ inline u64 block_index(const Slice& slice) {
    return slice.offset[A] + block_index<A>();
}
template <Axis A = X> __device__ inline u64 block_count(const Slice& slice) { return slice.grid[A]; }
template <Axis A = X> __device__ inline u64 thread_index(const Slice& slice) {
    return block_index<A>(slice) * WARPFIT_ON_AXIS(blockDim, A) + WARPFIT_ON_AXIS(threadIdx, A);
}

#undef WARPFIT_ON_AXIS

// ---- Stride loops ----

// first, first + step, ... below end, for a range-based `for`.
struct Stride {
    u64 first, step, last;

    struct Cursor {
        u64 at, step;
        __device__ u64 operator*() const { return at; }
        __device__ void operator++() { at += step; }
        __device__ bool operator!=(u64 last) const { return at < last; }
    };
    __device__ Cursor begin() const { return {first, step}; }
    __device__ u64 end() const { return last; }
};

// This thread's share of `items`, one per thread: `for (u64 i : thread_stride(n))`.
template <Axis A = X> __device__ inline Stride thread_stride(u64 items) {
    return {thread_index<A>(), thread_count<A>(), items};
}

// This block's share of `items`, one per block: `for (u64 row : block_stride(rows))`.
template <Axis A = X> __device__ inline Stride block_stride(u64 items) {
    return {block_index<A>(), block_count<A>(), items};
}

}  // namespace warpfit
