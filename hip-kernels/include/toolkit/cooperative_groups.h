// CUDA's cooperative groups: the grid, the block, tiles of up to a warp, and the active lanes.
#pragma once

#include "cuda_on_amd.h"

extern "C" __device__ void __ockl_grid_sync();

namespace cooperative_groups {

struct thread_block {
    static WARPFIT_DEVICE void sync() { __syncthreads(); }
    static WARPFIT_DEVICE unsigned thread_rank() {
        return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    }
    static WARPFIT_DEVICE unsigned num_threads() { return blockDim.x * blockDim.y * blockDim.z; }
    static WARPFIT_DEVICE unsigned size() { return num_threads(); }
    static WARPFIT_DEVICE dim3 group_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
    static WARPFIT_DEVICE dim3 thread_index() { return dim3(threadIdx.x, threadIdx.y, threadIdx.z); }
    static WARPFIT_DEVICE dim3 dim_threads() { return dim3(blockDim.x, blockDim.y, blockDim.z); }
    static WARPFIT_DEVICE dim3 group_dim() { return dim_threads(); }
};

struct grid_group {
    typedef unsigned long long Count;
    static WARPFIT_DEVICE void sync() { __ockl_grid_sync(); }
    static WARPFIT_DEVICE Count block_rank() { return blockIdx.x + gridDim.x * (blockIdx.y + (Count)gridDim.y * blockIdx.z); }
    static WARPFIT_DEVICE Count num_blocks() { return (Count)gridDim.x * gridDim.y * gridDim.z; }
    static WARPFIT_DEVICE Count thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
    static WARPFIT_DEVICE Count num_threads() { return num_blocks() * thread_block::size(); }
    static WARPFIT_DEVICE Count size() { return num_threads(); }
    static WARPFIT_DEVICE dim3 block_index() { return thread_block::group_index(); }
    static WARPFIT_DEVICE dim3 dim_blocks() { return dim3(gridDim.x, gridDim.y, gridDim.z); }
    static WARPFIT_DEVICE dim3 group_dim() { return dim_blocks(); }
};

template <unsigned SIZE, typename Parent = void> struct thread_block_tile;

template <unsigned SIZE> struct thread_block_tile<SIZE, void> {
    static_assert(SIZE <= 32 && (SIZE & (SIZE - 1)) == 0, "a tile has a power of two of threads, up to 32");
    unsigned rank_in_parent, tiles_in_parent;

    static WARPFIT_DEVICE constexpr unsigned num_threads() { return SIZE; }
    static WARPFIT_DEVICE constexpr unsigned size() { return SIZE; }
    static WARPFIT_DEVICE unsigned thread_rank() { return warpfit_cuda::lane() % SIZE; }
    WARPFIT_DEVICE unsigned meta_group_rank() const { return rank_in_parent; }
    WARPFIT_DEVICE unsigned meta_group_size() const { return tiles_in_parent; }
    static WARPFIT_DEVICE void sync() { __syncwarp(); }
    template <typename T> static WARPFIT_DEVICE T shfl(T value, int rank) { return __shfl(value, rank, SIZE); }
    template <typename T> static WARPFIT_DEVICE T shfl_up(T value, unsigned by) { return __shfl_up(value, by, SIZE); }
    template <typename T> static WARPFIT_DEVICE T shfl_down(T value, unsigned by) { return __shfl_down(value, by, SIZE); }
    template <typename T> static WARPFIT_DEVICE T shfl_xor(T value, unsigned by) { return __shfl_xor(value, by, SIZE); }
    static WARPFIT_DEVICE unsigned ballot(int holds) { return own_part(__ballot(holds)); }
    static WARPFIT_DEVICE int any(int holds) { return ballot(holds) != 0; }
    static WARPFIT_DEVICE int all(int holds) { return ballot(!holds) == 0; }
    template <typename T> static WARPFIT_DEVICE unsigned match_any(T value) { return own_part(__match_any_sync(~0u, value)); }

private:
    static WARPFIT_DEVICE unsigned own_part(unsigned lanes) {
        return lanes >> (warpfit_cuda::lane() - thread_rank()) & ~0u >> (32 - SIZE);
    }
};

template <unsigned SIZE, typename Parent> struct thread_block_tile : thread_block_tile<SIZE, void> {};

struct coalesced_group {
    unsigned members;

    WARPFIT_DEVICE unsigned num_threads() const { return __popc(members); }
    WARPFIT_DEVICE unsigned size() const { return num_threads(); }
    WARPFIT_DEVICE unsigned thread_rank() const { return __popc(members & __lanemask_lt()); }
    WARPFIT_DEVICE void sync() const { __syncwarp(); }
    WARPFIT_DEVICE int any(int holds) const { return __any_sync(members, holds); }
    WARPFIT_DEVICE int all(int holds) const { return __all_sync(members, holds); }
    template <typename T> WARPFIT_DEVICE T shfl(T value, unsigned rank) const {
        unsigned rest = members;
        for (rank %= size(); rank > 0; rank--) rest &= rest - 1;
        return __shfl(value, __builtin_ctz(rest));
    }
    template <typename T> WARPFIT_DEVICE T shfl_up(T value, unsigned by) const {
        return shfl(value, thread_rank() - (by <= thread_rank() ? by : 0));
    }
    template <typename T> WARPFIT_DEVICE T shfl_down(T value, unsigned by) const {
        return shfl(value, thread_rank() + (thread_rank() + by < size() ? by : 0));
    }
};

WARPFIT_DEVICE thread_block this_thread_block() WARPFIT_PREFERRED { return {}; }
WARPFIT_DEVICE grid_group this_grid() WARPFIT_PREFERRED { return {}; }
WARPFIT_DEVICE coalesced_group coalesced_threads() WARPFIT_PREFERRED { return {__activemask()}; }
template <typename Group> WARPFIT_DEVICE void sync(const Group& group) { group.sync(); }

template <unsigned SIZE, typename Parent> WARPFIT_DEVICE thread_block_tile<SIZE, Parent> tiled_partition(const Parent& parent) {
    return {{parent.thread_rank() / SIZE, (parent.size() + SIZE - 1) / SIZE}};
}

// ---- Reductions and scans ----

#define WARPFIT_FUNCTOR(name, result)                                \
    template <typename T> struct name {                              \
        WARPFIT_DEVICE T operator()(T a, T b) const { return result; } \
    };
WARPFIT_FUNCTOR(plus, a + b)
WARPFIT_FUNCTOR(less, b < a ? b : a)
WARPFIT_FUNCTOR(greater, a < b ? b : a)
WARPFIT_FUNCTOR(bit_and, a & b)
WARPFIT_FUNCTOR(bit_or, a | b)
WARPFIT_FUNCTOR(bit_xor, a ^ b)
#undef WARPFIT_FUNCTOR

template <unsigned SIZE, typename T, typename Op>
WARPFIT_DEVICE auto reduce(const thread_block_tile<SIZE>& tile, T value, Op op) {
    decltype(op(value, value)) total = value;
    for (unsigned step = SIZE / 2; step > 0; step /= 2) total = op(total, tile.shfl_xor(total, step));
    return total;
}

template <typename T, typename Op> WARPFIT_DEVICE auto reduce(const coalesced_group& group, T value, Op op) {
    return warpfit_cuda::reduce<decltype(op(value, value))>(group.members, value, op);
}

template <typename Group, typename T, typename Op = plus<T>>
WARPFIT_DEVICE T inclusive_scan(const Group& group, T value, Op op = {}) {
    for (unsigned step = 1; step < group.size(); step *= 2) {
        const T before = group.shfl_up(value, step);
        if (group.thread_rank() >= step) value = op(before, value);
    }
    return value;
}

template <typename Group, typename T, typename Op = plus<T>>
WARPFIT_DEVICE T exclusive_scan(const Group& group, T value, Op op = {}) {
    const T before = group.shfl_up(inclusive_scan(group, value, op), 1);
    return group.thread_rank() == 0 ? T() : before;
}

}  // namespace cooperative_groups
