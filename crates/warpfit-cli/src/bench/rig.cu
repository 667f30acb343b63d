// Makes a benchmark's data on the GPU, and empties the cache between timings.
#include "warpfit_data.h"

using namespace warpfit;

// Between -2 and 2.
__device__ inline float noise(u64 at, u64 count) {
    u64 bits = (at + count) * 0x9e3779b97f4a7c15ull;
    bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9ull;
    return (u32)(bits >> 40) / 4194304.0f - 2.0f;
}

extern "C" __global__ void random_bf16(bf16* values, u64 count) {
    for (u64 at : thread_stride(count)) values[at] = to_bf16(noise(at, count));
}

extern "C" __global__ void random_f32(float* values, u64 count) {
    for (u64 at : thread_stride(count)) values[at] = noise(at, count);
}

// Scattered values below `limit`. They differ as long as `count` allows, since the factor is a larger prime.
extern "C" __global__ void scatter(u32* values, u64 count, u64 limit) {
    for (u64 at : thread_stride(count)) values[at] = at * 2654435761ull % limit;
}

// Reads zeros. The write, which never happens, keeps the compiler from dropping the reads.
extern "C" __global__ void read_all(Chunk* zeros, u64 count) {
    for (u64 at : thread_stride(count)) {
        const Chunk chunk = zeros[at];
        if (chunk[0] | chunk[1] | chunk[2] | chunk[3]) zeros[at] = Chunk{};
    }
}
