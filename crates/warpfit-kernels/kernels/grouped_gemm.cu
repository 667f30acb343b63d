// A grouped matrix product in bfloat16: each run of rows of `a` times the transpose of its own
// matrix in `b`. Both have k as their inner axis.
//
// The launcher defines the variant: TILE_M, TILE_N, TILE_K, WARPS_M, WARPS_N, WARPS_K, STAGES, and
// ALIGNED when k is a multiple of 8. WARPS_K warps share each stage's steps along k, which keeps a
// block busy on a tile too small to share any other way.
#include "warpfit_matrix.h"

using namespace warpfit;

constexpr int THREADS = WARPS_M * WARPS_N * WARPS_K * LANES;
constexpr int FRAGMENTS_M = TILE_M / WARPS_M / FRAGMENT;
constexpr int FRAGMENTS_N = TILE_N / WARPS_N / FRAGMENT;
constexpr int TURNS = TILE_K / WARPS_K / FRAGMENT;
constexpr int ROW_CHUNKS = TILE_K / BF16_PER_CHUNK;
constexpr int STAGE_CHUNKS = (TILE_M + TILE_N) * ROW_CHUNKS;

// The result leaves through shared memory as floats, one row of fragments at a time.
constexpr int SLAB_ROWS = WARPS_M * FRAGMENT;
constexpr int SLAB_PITCH = TILE_N + 8;

static_assert(STAGES >= 2 && THREADS % ROW_CHUNKS == 0 && TILE_K % (WARPS_K * FRAGMENT) == 0, "bad variant");
static_assert(WARPS_K * SLAB_ROWS * SLAB_PITCH * sizeof(float) <= STAGES * STAGE_CHUNKS * sizeof(Chunk),
              "the stages must have room for the result");

// Up to TILE_M rows of one group.
struct Band {
    u32 first_row, rows, group;
};

// Permutes the chunks of a row, so that a column of chunks spreads over all banks.
__device__ inline u32 swizzle(u32 row, u32 chunk) {
    constexpr u32 PERIOD = ROW_CHUNKS < 8 ? ROW_CHUNKS : 8;
    return row * ROW_CHUNKS + (chunk ^ row / (8 / PERIOD) % PERIOD);
}

// One thread's part in copying ROWS rows of a matrix, TILE_K steps at a time.
template <int ROWS> struct Reader {
    static constexpr int ROWS_AT_ONCE = THREADS / ROW_CHUNKS;
    static constexpr int COPIES = (ROWS + ROWS_AT_ONCE - 1) / ROWS_AT_ONCE;
    const bf16* next;
    int rows_left, depth_left;

    __device__ static u32 top() { return threadIdx.x / ROW_CHUNKS; }
    __device__ static u32 chunk() { return threadIdx.x % ROW_CHUNKS; }

    __device__ Reader(const bf16* matrix, u32 rows, u32 depth)
        : next(matrix + (u64)top() * depth + chunk() * BF16_PER_CHUNK),
          rows_left(rows - top()),
          depth_left(depth - chunk() * BF16_PER_CHUNK) {}

    // Starts the given one of `parts` shares of the copy, with zeros beyond the matrix.
    __device__ void fetch(Chunk* stage, u32 depth, int part, int parts) {
#pragma unroll
        for (int copy = 0; copy < COPIES; ++copy) {
            const int below = copy * ROWS_AT_ONCE;
            if (copy * parts / COPIES != part || (ROWS % ROWS_AT_ONCE != 0 && top() + below >= ROWS)) continue;
            Chunk* const to = stage + swizzle(top() + below % 8, chunk()) + below / 8 * 8 * ROW_CHUNKS;
            const bf16* const from = next + (u64)below * depth;
            const bool present = below < rows_left && depth_left > 0;
            if (ALIGNED)
                copy_async(to, (const Chunk*)from, present);
            else
                *to = load_partial(from, present ? depth_left : 0);
        }
        if (part == parts - 1) next += TILE_K, depth_left -= TILE_K;
    }
};

// One warp's part of the tile.
struct WarpTile {
    u32 lane, m, n, k;
    Product products[FRAGMENTS_M][FRAGMENTS_N];

    // Calls `meanwhile(turn)` in each turn, where its instructions can hide behind the matrix units.
    template <typename Meanwhile> __device__ void multiply(const Chunk* stage, Meanwhile meanwhile) {
        Operand a[2][FRAGMENTS_M], b[2][FRAGMENTS_N];
        const auto load = [&](int turn) {
            const auto fragment = [&](u32 mine, int top) {
                return [=, first = (turn * WARPS_K + k) * 2](u32 row, u32 along) {
                    const Chunk* chunk = stage + swizzle(mine * FRAGMENT + row, first + along / BF16_PER_CHUNK);
                    return (const bf16*)(chunk + top * ROW_CHUNKS) + along % BF16_PER_CHUNK;
                };
            };
#pragma unroll
            for (int i = 0; i < FRAGMENTS_M; ++i) a[turn % 2][i] = load_a(lane, fragment(m, i * WARPS_M * FRAGMENT));
#pragma unroll
            for (int j = 0; j < FRAGMENTS_N; ++j)
                b[turn % 2][j] = load_b(lane, fragment(n, TILE_M + j * WARPS_N * FRAGMENT));
        };
        load(0);
#pragma unroll
        for (int turn = 0; turn < TURNS; ++turn) {
            if (turn + 1 < TURNS) load(turn + 1);
            meanwhile(turn);
#pragma unroll
            for (int i = 0; i < FRAGMENTS_M; ++i)
#pragma unroll
                for (int j = 0; j < FRAGMENTS_N; ++j) multiply_add(products[i][j], a[turn % 2][i], b[turn % 2][j]);
        }
    }

    __device__ void spill(int i, float* slab) const {
        float* const mine = slab + (k * SLAB_ROWS + m * FRAGMENT) * SLAB_PITCH + n * FRAGMENT;
#pragma unroll
        for (int j = 0; j < FRAGMENTS_N; ++j)
#pragma unroll
            for (int v = 0; v < PRODUCT_VALUES; ++v)
                mine[product_row(lane, v) * SLAB_PITCH + j * WARPS_N * FRAGMENT + product_column(lane, v)] =
                    products[i][j].value[v];
    }
};

// Adds up the warps' shares of k and writes the first `rows` by `columns` of the slab.
__device__ inline void write_slab(const float* slab, bf16* out, u32 pitch, u32 rows, u32 columns) {
    constexpr u32 ACROSS = TILE_N / BF16_PER_CHUNK;
#pragma unroll 1
    for (u32 at = threadIdx.x; at < least<u32>(rows, SLAB_ROWS) * ACROSS; at += THREADS) {
        const u32 row = at / ACROSS, column = at % ACROSS * BF16_PER_CHUNK;
        float sums[BF16_PER_CHUNK] = {};
#pragma unroll
        for (int k = 0; k < WARPS_K; ++k)
#pragma unroll
            for (int i = 0; i < BF16_PER_CHUNK; ++i) sums[i] += slab[(k * SLAB_ROWS + row) * SLAB_PITCH + column + i];
        bf16* const to = out + (u64)row * pitch + column;
        if (column + BF16_PER_CHUNK <= columns && (u64)to % sizeof(Chunk) == 0) {
            *(Chunk*)to = to_bf16_chunk(sums);
        } else {
#pragma unroll
            for (int i = 0; i < BF16_PER_CHUNK; ++i)
                if (column + i < columns) to[i] = to_bf16(sums[i]);
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
grouped_gemm(const bf16* a, const bf16* b, bf16* c, const Band* bands, u64 band_count, u32 n, u32 k) {
    Chunk* const stages = shared_chunks();
    const u32 across = div_ceil<u32>(n, TILE_N), steps = div_ceil<u32>(k, TILE_K);
    const u32 warp = threadIdx.x / LANES;

    for (u64 tile : block_stride(band_count * across)) {
        const Band band = bands[tile / across];
        const u32 first_column = tile % across * TILE_N, columns = n - first_column;
        Reader<TILE_M> a_rows(a + (u64)band.first_row * k, band.rows, k);
        Reader<TILE_N> b_rows(b + ((u64)band.group * n + first_column) * k, columns, k);
        // Past the last step this fills with zeros, so "all but the last STAGES - 2" is always the step due.
        const auto fetch = [&](u32 stage, int part, int parts) {
            a_rows.fetch(stages + stage * STAGE_CHUNKS, k, part, parts);
            b_rows.fetch(stages + stage * STAGE_CHUNKS + TILE_M * ROW_CHUNKS, k, part, parts);
            if (part == parts - 1) commit_copies();
        };

        WarpTile mine = {threadIdx.x % LANES, warp % WARPS_M, warp / WARPS_M % WARPS_N,
                         WARPS_K == 1 ? 0 : warp / (WARPS_M * WARPS_N), {}};
#pragma unroll 1
        for (u32 stage = 0; stage < STAGES - 1; ++stage) fetch(stage, 0, 1);
#pragma unroll 1
        for (u32 step = 0, due = 0, vacant = STAGES - 1; step < steps; ++step) {
            wait_for_copies<STAGES - 2>();
            __syncthreads();
            mine.multiply(stages + due * STAGE_CHUNKS, [&](int turn) { fetch(vacant, turn, TURNS); });
            vacant = due;
            due = due + 1 == STAGES ? 0 : due + 1;
        }
        wait_for_copies<0>();

#pragma unroll
        for (int i = 0; i < FRAGMENTS_M; ++i) {
            const u32 top = i * SLAB_ROWS;
            if (top >= band.rows) break;
            __syncthreads();
            mine.spill(i, (float*)stages);
            __syncthreads();
            write_slab((const float*)stages, c + (u64)(band.first_row + top) * n + first_column, n, band.rows - top, columns);
        }
        __syncthreads();
    }
}
