// Four launches of the kinds that broke FBGEMM, FlashInfer, llm.c and Liger on another GPU, from one
// source for nvcc and HIP. Each kernel adds to zeroed memory, so work that is done twice shows too.
//
// With --launch-only it reads no result.
#include <cstdio>
#include <cstring>
#include <vector>

#include <warpfit.h>
#include <warpfit/launch.hpp>

#ifdef __HIP__
#define GPU(name) hip##name
#else
#define GPU(name) cuda##name
#endif

using warpfit::Axis;
using warpfit::BlockRule;
using warpfit::Contract;
using warpfit::IndexWidth;
using warpfit::Request;
using warpfit::u32;
using warpfit::u64;

namespace {

// The input is a formula, so that billions of threads need little memory. Its rows repeat.
constexpr u32 PERIOD = 251;
__host__ __device__ u32 input(u64 row, u32 column) { return (static_cast<u32>(row % PERIOD) + column * 7) % 13; }

bool reads_results = true;

void require(GPU(Error_t) error) {
    if (error == GPU(Success)) return;
    std::fprintf(stderr, "%s\n", GPU(GetErrorString)(error));
    std::exit(2);
}

__global__ void clear(u32* out, u64 count) {
    for (const u64 at : warpfit::thread_stride(count)) out[at] = 0;
}

struct Output {
    u32* data = nullptr;
    u64 count;

    explicit Output(u64 length) : count(length) {
        require(GPU(Malloc)(&data, count * sizeof *data));
        // Check: one line in place of clear<<<1024, 256>>>(data, count).
        warpfit::launch(clear, {1024, 256}, data, count).abort_if_failed();
    }
    Output(const Output&) = delete;
    Output& operator=(const Output&) = delete;
    ~Output() { require(GPU(Free)(data)); }

    // Whether each element is the sum of its row's first `columns` inputs.
    bool holds_row_sums(u32 columns) const {
        require(GPU(DeviceSynchronize)());
        if (!reads_results) return true;
        std::vector<u32> found(count), expected(PERIOD);
        require(GPU(Memcpy)(found.data(), data, count * sizeof *data, GPU(MemcpyDeviceToHost)));
        for (u32 row = 0; row < PERIOD; ++row) {
            for (u32 column = 0; column < columns; ++column) expected[row] += input(row, column);
        }
        for (u64 row = 0; row < count; ++row) {
            if (found[row] != expected[row % PERIOD]) return false;
        }
        return true;
    }
};

// ---- FBGEMM: 32 threads for each of 140 million rows are more than HIP's 2^32 ----

__device__ void pool_row(u32* out, u64 row) {
    const u32 sum = warpfit::warp_reduce(input(row, threadIdx.x), warpfit::Sum(), 32);
    if (threadIdx.x == 0) out[row] += sum;
}

// On 64 lanes two rows share a warp, so `rows` is even.
__global__ void pool(u32* out, u64 rows) {
    const u64 row = warpfit::block_index() * blockDim.y + threadIdx.y;
    if (row < rows) pool_row(out, row);
}

__global__ void pool_strided(u32* out, u64 rows) {
    const u64 step = warpfit::block_count() * blockDim.y;
    for (u64 row = warpfit::block_index() * blockDim.y + threadIdx.y; row < rows; row += step) pool_row(out, row);
}

bool embedding_rows() {
    constexpr Contract by_rows =
        Contract().items_per_block(1).mapping(Axis::X, warpfit::Mapping::PerBlockRow).index_width(IndexWidth::U64);
    static const auto kernel =
        warpfit::declare(pool, by_rows).or_else(warpfit::declare(pool_strided, by_rows.stride(Axis::X)));

    const Output out(140'000'000);
    kernel.launch(Request::for_items(out.count).block({32, 16}), nullptr, out.data, out.count).abort_if_failed();
    return out.holds_row_sums(32);
}

// ---- FlashInfer: 8 stages overflow the shared memory of many GPUs, and 70,000 groups the grid's y ----

constexpr u32 TILE = 3072, TILES = 8;

template <u32 STAGES> __global__ void staged(u32* out, warpfit::Slice slice) {
    extern __shared__ u32 shared[];
    const u64 group = warpfit::block_index<Axis::Y>(slice);
    u32 sum = 0;
    for (u32 first = 0; first < TILES * TILE; first += STAGES * TILE) {
        for (u32 at = threadIdx.x; at < STAGES * TILE; at += blockDim.x) shared[at] = input(group, first + at);
        __syncthreads();
        for (u32 at = threadIdx.x; at < STAGES * TILE; at += blockDim.x) sum += shared[STAGES * TILE - 1 - at];
        __syncthreads();
    }
    sum = warpfit::block_sum(sum);
    if (threadIdx.x == 0) out[group] += sum;
}

template <u32 STAGES> auto with_stages() {
    return warpfit::declare(staged<STAGES>, Contract().items_per_block(1).offset(Axis::Y)).adapt([](Request request) {
        return request.smem(sizeof(u32) * STAGES * TILE);
    });
}

bool grouped_stages() {
    static const auto kernel = with_stages<8>().or_else(with_stages<4>());

    const Output out(70'000);
    kernel.launch(Request::for_items({1, out.count}).block(256), nullptr, out.data).abort_if_failed();
    return out.holds_row_sums(TILES * TILE);
}

// ---- llm.c: a block of three axes, sized for another GPU, with shared memory that follows it ----

__global__ void __launch_bounds__(768) bias_gradient(u32* out, u32 tokens) {
    extern __shared__ u32 shared[];
    const u32 own = threadIdx.x + 4 * threadIdx.y;
    const u64 channel = warpfit::block_index() * 32 + own;
    u32 sum = 0;
    for (u32 token = threadIdx.z; token < tokens; token += blockDim.z) sum += input(channel, token);
    shared[warpfit::thread_rank()] = sum;
    __syncthreads();
    if (threadIdx.z != 0) return;
    for (u32 layer = 1; layer < blockDim.z; ++layer) sum += shared[layer * 32 + own];
    out[channel] += sum;
}

bool bias() {
    constexpr Contract contract =
        Contract().items_per_block(32).block(BlockRule::AnyWarps).block_axis(Axis::Z).smem(0, 0, sizeof(u32));
    const u32 tokens = 4096;

    // Configure: warpfit gives the shape, and the launch stays yours.
    const Output out(3072);
    const auto config = warpfit::configure(bias_gradient, contract, Request::for_items(out.count).block({4, 8, 32}));
    config.abort_if_failed();
    if (config.has_work()) bias_gradient<<<config.grid(), config.block(), config.smem()>>>(out.data, tokens);
    return out.holds_row_sums(tokens);
}

// ---- Liger: 32 warps are 2,048 threads on 64 lanes, and a block for each row passes 2^32 threads ----

__global__ void row_loss(u32* out, u32 columns, warpfit::Slice slice) {
    const u64 row = warpfit::block_index(slice);
    u32 sum = 0;
    for (u32 column = threadIdx.x; column < columns; column += blockDim.x) sum += input(row, column);
    sum = warpfit::block_sum(sum);
    if (threadIdx.x == 0) out[row] += sum;
}

bool cross_entropy_rows() {
    static const auto kernel =
        warpfit::declare(row_loss, Contract().block(BlockRule::Pow2Warps).offset(Axis::X).index_width(IndexWidth::U64));
    const u32 columns = 3000;

    const Output out(4'500'000);
    kernel.launch(Request::for_rows(out.count, columns).num_warps(32), nullptr, out.data, columns).abort_if_failed();
    return out.holds_row_sums(columns);
}

}  // namespace

int main(int argc, char** argv) {
    reads_results = argc < 2 || std::strcmp(argv[1], "--launch-only") != 0;
    bool all_right = true;
    const auto show = [&](const char* name, bool is_right) {
        std::printf("%s: %s\n", name, !reads_results ? "launched" : is_right ? "right" : "WRONG");
        all_right = all_right && is_right;
    };
    show("embedding rows", embedding_rows());
    show("grouped stages", grouped_stages());
    show("bias gradient", bias());
    show("cross entropy", cross_entropy_rows());
    return all_right ? 0 : 1;
}
