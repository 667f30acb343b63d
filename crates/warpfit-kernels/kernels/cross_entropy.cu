// Cross entropy and its gradient, one block a row. The gradient replaces the logits.
//
// The row is needed twice: for its maximum and sum, then for the gradient. As much of it as the
// launch's shared memory holds is copied there in the background, and stays. The rest is read again
// first, while the cache still has it.
#include "warpfit_data.h"

using namespace warpfit;

constexpr int BATCH = 2;
constexpr float LOWEST = -3.402823466e38f;

// Subtracting first keeps masks such as -1e30 exact.
__device__ inline float exp_below(float value, float peak) { return fast_exp2((value - peak) * 1.44269504f); }

// The sum of exp(value - peak) over the values seen so far.
struct Softmax {
    float peak, sum;

    __device__ void raise(float higher) {
        sum *= exp_below(peak, higher);
        peak = higher;
    }

    __device__ void add(const Chunk& chunk) {
        float higher = peak;
#pragma unroll
        for (int i = 0; i < BF16_PER_CHUNK; ++i) higher = fmaxf(higher, bf16_at(chunk, i));
        raise(higher);
#pragma unroll
        for (int i = 0; i < BF16_PER_CHUNK; ++i) sum += exp_below(bf16_at(chunk, i), peak);
    }
};

__device__ inline Chunk gradient(const Chunk& logits, float peak, float factor) {
    float values[BF16_PER_CHUNK];
#pragma unroll
    for (int i = 0; i < BF16_PER_CHUNK; ++i) values[i] = exp_below(bf16_at(logits, i), peak) * factor;
    return to_bf16_chunk(values);
}

// Calls `use(i, load(i))` for this thread's chunks in [first, end), with BATCH loads in flight.
template <typename Load, typename Use> __device__ inline void for_chunks(u32 first, u32 end, Load load, Use use) {
    const u32 step = blockDim.x;
    for (u32 i = first + threadIdx.x; i < end; i += BATCH * step) {
        Chunk batch[BATCH];
#pragma unroll
        for (int b = 0; b < BATCH; ++b)
            if (i + b * step < end) batch[b] = load(i + b * step);
#pragma unroll
        for (int b = 0; b < BATCH; ++b)
            if (i + b * step < end) use(i + b * step, batch[b]);
    }
}

// A row whose target is negative is ignored: its loss and gradient are zero. A target beyond the
// row gives NaN for both. `capacity` is the launch's shared memory, in chunks.
extern "C" __global__ void __launch_bounds__(1024, 2)
cross_entropy(bf16* logits, const int* targets, float* losses, u64 rows, u32 columns, float scale, u32 capacity) {
    Chunk* const kept = shared_chunks();
    for (u64 index : block_stride(rows)) {
        bf16* const row = logits + index * columns;
        const int target = targets[index];
        if ((u32)target >= columns) {
            const float fill = target < 0 ? 0.0f : __uint_as_float(0x7fc00000u);
            for (u32 i = threadIdx.x; i < columns; i += blockDim.x) row[i] = to_bf16(fill);
            if (threadIdx.x == 0) losses[index] = fill;
            continue;
        }

        // Whole aligned chunks, and up to seven elements on each side that take one thread each.
        const u32 head = least((u32)(-(u64)row % sizeof(Chunk) / sizeof(bf16)), columns);
        const u32 chunks = (columns - head) / BF16_PER_CHUNK;
        const u32 held = least(chunks, capacity);
        const u32 edge = threadIdx.x < head ? threadIdx.x : threadIdx.x + chunks * BF16_PER_CHUNK;
        Chunk* const body = (Chunk*)(row + head);

#pragma unroll 4
        for (u32 i = threadIdx.x; i < held; i += blockDim.x) copy_async(kept + i, body + i, true);
        commit_copies();
        const bf16 target_logit = row[target];
        const float edge_logit = edge < columns ? to_float(row[edge]) : LOWEST;
        Softmax softmax = {LOWEST, 0.0f};
        for_chunks(
            held, chunks, [&](u32 i) { return body[i]; }, [&](u32, const Chunk& chunk) { softmax.add(chunk); });
        wait_for_copies<0>();  // each thread reads only the chunks that it copied
        for (u32 i = threadIdx.x; i < held; i += blockDim.x) softmax.add(kept[i]);

        softmax.raise(block_max(fmaxf(softmax.peak, edge_logit)));
        const float peak = softmax.peak;
        const float edge_weight = edge < columns ? exp_below(edge_logit, peak) : 0.0f;
        const float sum = block_sum(softmax.sum + edge_weight);
        const float factor = scale / sum;
        __syncthreads();  // a block of one warp has met no barrier since it read the target's logit

        const auto write = [&](u32 i, const Chunk& chunk) { store_once(body + i, gradient(chunk, peak, factor)); };
        for_chunks(held, chunks, [&](u32 i) { return load_once(body + i); }, write);
        for_chunks(0, held, [&](u32 i) { return kept[i]; }, write);
        if (edge < columns) row[edge] = to_bf16(edge_weight * factor);

        __syncthreads();
        if (threadIdx.x == 0) {
            row[target] = to_bf16(exp_below(to_float(target_logit), peak) * factor - scale);
            losses[index] = logf(sum) + (peak - to_float(target_logit));
        }
    }
}
