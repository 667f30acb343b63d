// Row-wise Adagrad on the named rows of a table. The block is (group, 1024 / group): each group of
// lanes updates one row, and the rows of a block lie along the grid's x axis.
#include "warpfit.h"

using namespace warpfit;

template <int N> struct alignas(4 * N) Floats {
    float value[N];
};

struct Update {
    float* weights;
    float* moments;
    const u32* indices;
    const float* gradients;
    u64 table_rows, count;
    u32 width;
    float learning_rate, epsilon;
};

// Updates the rows of one block, N floats at a time. The whole block must call it.
template <int N> __device__ inline void update_tile(const Update& u, u64 tile) {
    const u64 item = tile * blockDim.y + threadIdx.y;
    const u32 pieces = u.width / N;
    const Floats<N>* const gradient = (const Floats<N>*)u.gradients + item * pieces;

    // Most rows take one piece a lane, so that piece is read once, and before it is needed.
    bool active = item < u.count && threadIdx.x < pieces;
    Floats<N> g = {}, w = {};
    u32 index = 0;
    if (active) {
        index = u.indices[item];
        g = gradient[threadIdx.x];
    }
    active = active && index < u.table_rows;
    Floats<N>* const row = (Floats<N>*)u.weights + (u64)index * pieces;

    float moment = 0.0f, squares = 0.0f;
    if (active) {
        w = row[threadIdx.x];
        if (threadIdx.x == 0) moment = u.moments[index];
        Floats<N> next = g;
#pragma unroll 1
        for (u32 piece = threadIdx.x;;) {
#pragma unroll
            for (int i = 0; i < N; ++i) squares += next.value[i] * next.value[i];
            if ((piece += blockDim.x) >= pieces) break;
            next = gradient[piece];
        }
    }
    // Only the group's first lane holds the old moment, so the sum hands the new one to all.
    moment = warp_reduce(moment + __fdividef(squares, u.width), Sum(), blockDim.x);
    if (!active) return;

    if (threadIdx.x == 0) u.moments[index] = moment;
    const float rate = __fdividef(u.learning_rate, sqrtf(moment) + u.epsilon);
#pragma unroll 1
    for (u32 piece = threadIdx.x;;) {
#pragma unroll
        for (int i = 0; i < N; ++i) w.value[i] -= rate * g.value[i];
        row[piece] = w;
        if ((piece += blockDim.x) >= pieces) break;
        g = gradient[piece];
        w = row[piece];
    }
}

#define PARAMETERS                                                                                       \
    float *weights, float *moments, const u32 *indices, const float *gradients, u64 table_rows, u64 count, \
        u32 width, float learning_rate, float epsilon
#define UPDATE {weights, moments, indices, gradients, table_rows, count, width, learning_rate, epsilon}

// A direct kernel and its strided twin. The bounds keep both to the registers of two resident blocks.
template <int N> __global__ void __launch_bounds__(1024, 2) adagrad_direct(PARAMETERS) {
    update_tile<N>(UPDATE, block_index());
}

template <int N> __global__ void __launch_bounds__(1024, 2) adagrad_strided(PARAMETERS) {
    // Striding by whole blocks keeps every lane of a warp in the shuffles.
    for (u64 tile = block_index(); tile * blockDim.y < count; tile += block_count()) update_tile<N>(UPDATE, tile);
}
