// The column sums of a matrix of bfloat16, in two launches and with no atomics, so that the same
// launch gives the same bits.
#include "warpfit_data.h"

using namespace warpfit;

constexpr int BATCH = 4;
constexpr int MAX_THREADS = 1024;

// The sum of `value` over threadIdx.y, valid where threadIdx.y is 0. The block is a whole number of
// warps, with a power of two of threads along x.
__device__ inline float sum_over_y(float value) {
    __shared__ float sums[MAX_THREADS];
    // A warp spans LANES / blockDim.x values of y: one more halving on 64 lanes than on 32.
    for (u32 mask = LANES / 2; mask >= blockDim.x; mask /= 2) value += shuffle_xor(value, mask);
    __syncthreads();
    sums[thread_rank()] = value;
    __syncthreads();
    const u32 step = blockDim.x > LANES ? blockDim.x : LANES;
    if (threadIdx.y == 0)
        for (u32 i = threadIdx.x + step; i < block_threads(); i += step) value += sums[i];
    return value;
}

// Views the `count` elements as rows of `width` chunks, the last of which may be cut short, and writes
// one row of `partial` for each block along y. The launcher folds several rows of the matrix into
// one of these, which makes every width a whole number of aligned chunks.
extern "C" __global__ void __launch_bounds__(MAX_THREADS)
bias_partial(const bf16* __restrict__ input, float* __restrict__ partial, u64 count, u64 width) {
    const Chunk* const chunks = (const Chunk*)input;
    const u64 whole = count / BF16_PER_CHUNK;
    const u64 step = thread_count<Y>() * width;
    const u64 column = thread_index();
    float sums[BF16_PER_CHUNK] = {};
    const auto add = [&](const Chunk& chunk) {
#pragma unroll
        for (int i = 0; i < BF16_PER_CHUNK; ++i) sums[i] += bf16_at(chunk, i);
    };

    if (column < width) {
        u64 at = thread_index<Y>() * width + column;
        for (; at + (BATCH - 1) * step < whole; at += BATCH * step) {
            Chunk batch[BATCH];
#pragma unroll
            for (int b = 0; b < BATCH; ++b) batch[b] = load_once(chunks + at + b * step);
#pragma unroll
            for (int b = 0; b < BATCH; ++b) add(batch[b]);
        }
        for (; at < whole; at += step) add(load_once(chunks + at));
        if (at == whole) add(load_partial(input + whole * BF16_PER_CHUNK, count % BF16_PER_CHUNK));
    }

    float* const out = partial + (block_index<Y>() * width + column) * BF16_PER_CHUNK;
#pragma unroll
    for (int i = 0; i < BF16_PER_CHUNK; ++i) {
        const float sum = sum_over_y(sums[i]);
        if (threadIdx.y == 0 && column < width) out[i] = sum;
    }
}

// Sums the `rows` rows of `partial`.
extern "C" __global__ void __launch_bounds__(MAX_THREADS)
bias_finish(const float* __restrict__ partial, float* __restrict__ output, u64 rows, u64 columns) {
    const u64 column = thread_index();
    float sum = 0.0f;
    if (column < columns) {
#pragma unroll 4
        for (u64 row = threadIdx.y; row < rows; row += blockDim.y) sum += partial[row * columns + column];
    }
    sum = sum_over_y(sum);
    if (threadIdx.y == 0 && column < columns) output[column] = sum;
}
