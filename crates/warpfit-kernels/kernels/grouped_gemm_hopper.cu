// The grouped product of grouped_gemm.cu for Hopper alone (sm_90a). One warp feeds the stages through
// the tensor copy engine, and two groups of four warps multiply them with `wgmma`.
//
// The launcher defines TILE_N, STAGES and SHARED_BYTES. k is a positive multiple of 8, as the copy engine needs.
// Clusters that share their loads, and stores by the copy engine, gained nothing on an H100.
#include "warpfit_data.h"

#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1206
#error "older compilers lack tensormap.replace, or count its strides in another unit"
#endif

using namespace warpfit;

constexpr u32 TILE_M = 128, TILE_K = 64, WARP_ROWS = 16, TURN_K = 16;
constexpr u32 MULTIPLYING_WARPS = TILE_M / WARP_ROWS, THREADS = (MULTIPLYING_WARPS + 1) * LANES;
// A warp's result leaves through shared memory, this many columns at a time.
constexpr u32 SLAB_N = 128;
// Blocks that run together take this many bands across, so that they share what they load.
constexpr u32 BANDS_TOGETHER = 8;
// The launcher asks for one block an SM, of which a Hopper has at most 144.
constexpr u32 MAX_BLOCKS = 256;

static_assert(TILE_N == 128 || TILE_N == 256, "bad variant");

// Up to TILE_M rows of one group.
struct Band {
    u32 first_row, rows, group;
};

// What the copy engine knows of an array. Only `tensormap` instructions understand its bits.
struct alignas(128) TensorMap {
    u32 words[LANES];
};

struct Shared {
    // The copy engine's swizzle repeats after 1,024 bytes, and `wgmma` undoes it from such a boundary.
    struct alignas(1024) Stage {
        bf16 a[TILE_M][TILE_K], b[TILE_N][TILE_K];
    } stages[STAGES];
    // One chunk of padding spreads a column over all banks.
    bf16 slabs[MULTIPLYING_WARPS][WARP_ROWS][SLAB_N + BF16_PER_CHUNK];
    TensorMap drafts[2];
    u64 filled[STAGES], vacated[STAGES];
};

static_assert(sizeof(Shared) == SHARED_BYTES, "the launcher counts shared memory otherwise");

__device__ inline u32 own_lane() { return threadIdx.x % LANES; }

// ---- Barriers ----

__device__ inline void init_barrier(u64& barrier, u32 arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(&barrier)), "r"(arrivals) : "memory");
}

// Counts once for the warp.
__device__ inline void arrive(u64& barrier) {
    if (own_lane() == 0)
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(&barrier)) : "memory");
}

__device__ inline void arrive_expecting(u64& barrier, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(&barrier)), "r"(bytes)
                 : "memory");
}

__device__ inline void wait(u64& barrier, u32 parity) {
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }"
                 ::"r"(shared_address(&barrier)), "r"(parity) : "memory");
}

// A position in the ring of stages.
struct Cursor {
    u32 stage = 0, lap = 0;

    __device__ void advance() {
        if (++stage == STAGES) stage = 0, lap ^= 1;
    }
};

// ---- The copy engine ----

#define SET(field, value) \
    asm volatile("tensormap.replace.tile." field ".shared::cta.b1024.b32 [%0], " value ";" ::"r"(at) : "memory")
#define SET_TO(field, type, axis, constraint, value)                                       \
    asm volatile("tensormap.replace.tile." field ".shared::cta.b1024." type " [%0], " axis "%1;" \
                 ::"r"(at), constraint(value) : "memory")

// Describes `count` matrices of `rows` by `k`, to be read `box_rows` by TILE_K at a time, with zeros
// beyond their edges. Making the map here spares the launcher a call that only CUDA has.
__device__ inline void describe(TensorMap& draft, const bf16* matrices, u32 count, u32 rows, u32 k, u32 box_rows) {
    const u32 at = shared_address(&draft);
    const u64 row_bytes = (u64)k * sizeof(bf16);
    SET_TO("global_address", "b64", "", "l", __cvta_generic_to_global(matrices));
    SET("rank", "2");  // one less than the axes
    SET_TO("box_dim", "b32", "0, ", "r", TILE_K);
    SET_TO("box_dim", "b32", "1, ", "r", box_rows);
    SET("box_dim", "2, 1");
    SET_TO("global_dim", "b32", "0, ", "r", k);
    SET_TO("global_dim", "b32", "1, ", "r", rows);
    SET_TO("global_dim", "b32", "2, ", "r", count);
    SET_TO("global_stride", "b64", "0, ", "l", row_bytes);
    SET_TO("global_stride", "b64", "1, ", "l", row_bytes * rows);
    SET("element_stride", "0, 1");
    SET("element_stride", "1, 1");
    SET("element_stride", "2, 1");
    SET("elemtype", "1");  // 16 bits
    SET("interleave_layout", "0");
    SET("swizzle_mode", "3");  // 128 bytes
    SET("fill_mode", "0");  // zeros
}

// The copy engine reads maps from global memory only. The whole warp must call this.
__device__ inline void publish(TensorMap& map, const TensorMap& draft) {
    asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;"
                 ::"l"(__cvta_generic_to_global(&map)), "r"(shared_address(&draft)) : "memory");
}

// Forgets what an earlier launch left at `map`. The empty batch makes ptxas wait for that.
__device__ inline void acquire(const TensorMap& map) {
    asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;"
                 "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::"l"(&map) : "memory");
}

__device__ inline void copy_box(void* to, const TensorMap& map, u32 along, u32 row, u32 matrix, u64& filled) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];"
                 ::"r"(shared_address(to)), "l"(&map), "r"(along), "r"(row), "r"(matrix), "r"(shared_address(&filled))
                 : "memory");
}

// ---- The matrix units ----

#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_64(i) SUMS_16(i), SUMS_16(i + 16), SUMS_16(i + 32), SUMS_16(i + 48)
#define FIRST_64 \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, " \
    "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define SECOND_64 \
    "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, " \
    "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, " \
    "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
    "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"

// One thread's share of 64 rows by TILE_N columns.
typedef float Sums[TILE_N / 2];

// Where `wgmma` finds rows of 128 swizzled bytes, each eight of them 1,024 bytes after the last.
__device__ inline u64 operand(const bf16* first) {
    return shared_address(first) % (1 << 18) / 16 | 1ull << 16 | 1024ull / 16 << 32 | 1ull << 62;
}

// Starts sums = a × b, or += if `adds`, over TURN_K steps of k. Four warps call it together.
__device__ inline void start_product(Sums& sums, u64 a, u64 b, u32 adds) {
#if TILE_N == 256
    asm volatile("{ .reg .pred adds; setp.ne.u32 adds, %130, 0; wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 "
                 "{" FIRST_64 ", " SECOND_64 "}, %128, %129, adds, 1, 1, 0, 0; }"
                 : SUMS_64(0), SUMS_64(64) : "l"(a), "l"(b), "r"(adds));
#else
    asm volatile("{ .reg .pred adds; setp.ne.u32 adds, %66, 0; wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 "
                 "{" FIRST_64 "}, %64, %65, adds, 1, 1, 0, 0; }"
                 : SUMS_64(0) : "l"(a), "l"(b), "r"(adds));
#endif
}

// Waits for all batches of products but the last PENDING.
template <int PENDING> __device__ inline void wait_for_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// ---- The kernel ----

// The part of the result that a block computes at once.
struct Tile {
    Band band;
    u32 first_column;

    __device__ Tile(u64 index, const Band* bands, u32 band_count, u32 across) {
        const u32 first_band = index / (BANDS_TOGETHER * across) * BANDS_TOGETHER;
        const u32 within = index - (u64)first_band * across, down = least(BANDS_TOGETHER, band_count - first_band);
        band = bands[first_band + within % down];
        first_column = within / down * TILE_N;
    }
};

// Multiplies the next `steps` stages, for the 64 rows from `top`.
__device__ inline void multiply(Sums& sums, Shared& shared, Cursor& next, u32 top, u32 steps) {
    u32 previous = 0;
#pragma unroll 1
    for (u32 step = 0; step < steps; ++step, next.advance()) {
        const Shared::Stage& stage = shared.stages[next.stage];
        const u64 a = operand(stage.a[top]), b = operand(stage.b[0]);
        wait(shared.filled[next.stage], next.lap);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
        for (u32 turn = 0; turn < TILE_K / TURN_K; ++turn) {
            const u32 chunks = turn * TURN_K / BF16_PER_CHUNK;
            start_product(sums, a + chunks, b + chunks, step | turn);
        }
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        wait_for_products<1>();
        if (step > 0) arrive(shared.vacated[previous]);
        previous = next.stage;
    }
    wait_for_products<0>();
    arrive(shared.vacated[previous]);
    // The compiler does not know that the sums were not ready before.
#pragma unroll
    for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

// Writes the first `rows` by `columns` of a warp's sums.
__device__ inline void write(const Sums& sums, bf16 (*slab)[SLAB_N + BF16_PER_CHUNK], bf16* out, u32 pitch, u32 rows,
                             u32 columns) {
    const u32 mine = own_lane();
#pragma unroll
    for (u32 left = 0; left < TILE_N; left += SLAB_N) {
        if (left >= columns) break;
        __syncwarp();
#pragma unroll
        for (u32 column = 0; column < SLAB_N; column += 16) {
            const float* const at = sums + (left + column) / 2;
            asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                         ::"r"(shared_address(&slab[mine % WARP_ROWS][column + mine / WARP_ROWS * 8])),
                         "r"(pack_bf16(at[0], at[1])), "r"(pack_bf16(at[2], at[3])), "r"(pack_bf16(at[4], at[5])),
                         "r"(pack_bf16(at[6], at[7])) : "memory");
        }
        __syncwarp();
        const u32 width = least(columns - left, SLAB_N);
        if (pitch % BF16_PER_CHUNK == 0) {
            constexpr u32 ACROSS = SLAB_N / BF16_PER_CHUNK;
            const u32 column = mine % ACROSS * BF16_PER_CHUNK;
#pragma unroll 4
            for (u32 pass = 0; pass < WARP_ROWS; pass += LANES / ACROSS) {
                const u32 row = pass + mine / ACROSS;
                if (row < rows && column < width)
                    *(Chunk*)(out + (u64)row * pitch + left + column) = *(const Chunk*)&slab[row][column];
            }
        } else {
#pragma unroll 1
            for (u32 row = 0; row < rows; ++row)
                for (u32 column = mine; column < width; column += LANES)
                    out[(u64)row * pitch + left + column] = slab[row][column];
        }
    }
}

// Each block's maps of `a` and `b`. So launches from one module must not overlap.
__device__ TensorMap maps[MAX_BLOCKS][2];

// Makes this block's maps. The whole warp must call it.
__device__ inline void make_maps(Shared& shared, const bf16* a, const bf16* b, Band last, u32 n, u32 k) {
    for (TensorMap& draft : shared.drafts) draft.words[own_lane()] = 0;
    __syncwarp();
    if (own_lane() == 0) {
        describe(shared.drafts[0], a, 1, last.first_row + last.rows, k, TILE_M);
        describe(shared.drafts[1], b, last.group + 1, n, k, TILE_N);
    }
    __syncwarp();
    for (int i = 0; i < 2; ++i) publish(maps[blockIdx.x][i], shared.drafts[i]);
    for (const TensorMap& map : maps[blockIdx.x]) acquire(map);
}

// Fills the next `steps` stages, each as soon as it is vacant.
__device__ inline void feed(Shared& shared, Cursor& next, const Tile& tile, u32 steps) {
#pragma unroll 1
    for (u32 step = 0; step < steps; ++step, next.advance()) {
        Shared::Stage& stage = shared.stages[next.stage];
        u64& filled = shared.filled[next.stage];
        wait(shared.vacated[next.stage], next.lap ^ 1);
        arrive_expecting(filled, sizeof(stage));
        copy_box(stage.a, maps[blockIdx.x][0], step * TILE_K, tile.band.first_row, 0, filled);
        copy_box(stage.b, maps[blockIdx.x][1], step * TILE_K, tile.first_column, tile.band.group, filled);
    }
}

// Lets the next `steps` stages go by, which leaves the matrix units to the other four warps.
__device__ inline void skip(Shared& shared, Cursor& next, u32 steps) {
    for (u32 step = 0; step < steps; ++step, next.advance()) {
        wait(shared.filled[next.stage], next.lap);
        __syncwarp();
        arrive(shared.vacated[next.stage]);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
grouped_gemm(const bf16* a, const bf16* b, bf16* c, const Band* bands, u64 band_count, u32 n, u32 k) {
    extern __shared__ Shared launch_shared[];
    Shared& shared = launch_shared[0];
    const u32 across = div_ceil<u32>(n, TILE_N), steps = div_ceil(k, TILE_K);
    // The shuffle shows the compiler that a warp's threads agree.
    const u32 warp = shuffle(threadIdx.x / LANES, 0);
    Cursor next;

    if (gridDim.x > MAX_BLOCKS) __trap();
    if (threadIdx.x < STAGES) {
        init_barrier(shared.filled[threadIdx.x], 1);
        init_barrier(shared.vacated[threadIdx.x], MULTIPLYING_WARPS);
        asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
    }
    __syncthreads();

    if (warp == MULTIPLYING_WARPS) {
        make_maps(shared, a, b, bands[band_count - 1], n, k);
        if (own_lane() != 0) return;
        for (u64 index : block_stride(band_count * across))
            feed(shared, next, Tile(index, bands, band_count, across), steps);
        return;
    }
    const u32 top = warp / 4 * 4 * WARP_ROWS, own_top = warp * WARP_ROWS;
    for (u64 index : block_stride(band_count * across)) {
        const Tile tile(index, bands, band_count, across);
        if (top >= tile.band.rows) {
            skip(shared, next, steps);
            continue;
        }
        Sums sums;
        multiply(sums, shared, next, top, steps);
        if (own_top < tile.band.rows)
            write(sums, shared.slabs[warp], c + (u64)(tile.band.first_row + own_top) * n + tile.first_column, n,
                  least(tile.band.rows - own_top, WARP_ROWS), n - tile.first_column);
    }
}
