// bfloat16, 16-byte accesses and copies to shared memory, alike on both vendors.
#pragma once

#include "warpfit.h"
#include "warpfit_vendor_data.h"

namespace warpfit {

template <typename T> __device__ constexpr T least(T a, T b) { return b < a ? b : a; }
template <typename T> __device__ constexpr T div_ceil(T a, T b) { return (a + b - 1) / b; }

// The launch's dynamic shared memory.
__device__ inline Chunk* shared_chunks() {
    extern __shared__ Chunk warpfit_dynamic_shared[];
    return warpfit_dynamic_shared;
}

// ---- bfloat16 ----

struct bf16 {
    unsigned short bits;
};

constexpr int BF16_PER_CHUNK = 8;

#ifndef WARPFIT_NATIVE_BF16
__device__ inline u32 round_to_bf16_bits(float value) {
    const u32 bits = __float_as_uint(value);
    return value != value ? 0x7fffu : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
}

// Two values in one word, each rounded to nearest, ties to even.
__device__ inline u32 pack_bf16(float low, float high) {
    return round_to_bf16_bits(low) | round_to_bf16_bits(high) << 16;
}
#endif

__device__ inline float to_float(bf16 value) { return __uint_as_float((u32)value.bits << 16); }
__device__ inline bf16 to_bf16(float value) { return {(unsigned short)pack_bf16(value, 0.0f)}; }

// Element `i` of a chunk of bfloat16.
__device__ inline float bf16_at(const Chunk& chunk, int i) {
    return __uint_as_float(i % 2 ? chunk[i / 2] & 0xffff0000u : chunk[i / 2] << 16);
}

__device__ inline Chunk to_bf16_chunk(const float (&values)[BF16_PER_CHUNK]) {
    Chunk chunk;
#pragma unroll
    for (int i = 0; i < 4; ++i) chunk[i] = pack_bf16(values[2 * i], values[2 * i + 1]);
    return chunk;
}

// The first `count` elements at `from`, which needs no alignment, and zeros after them.
__device__ inline Chunk load_partial(const bf16* from, int count) {
    Chunk chunk = {};
#pragma unroll
    for (int i = 0; i < BF16_PER_CHUNK; ++i)
        if (i < count) chunk[i / 2] |= (u32)from[i].bits << (i % 2 * 16);
    return chunk;
}

// ---- Copies from global to shared memory ----
// They run in the background on sm_80 and later, and complete at once elsewhere.

#ifndef WARPFIT_NATIVE_ASYNC_COPY
// Starts a copy, or fills with zeros and reads nothing unless `present`.
__device__ inline void copy_async(Chunk* shared, const Chunk* global, bool present) {
    Chunk chunk = {};
    if (present) chunk = *global;
    *shared = chunk;
}

// Closes this thread's current batch of copies, which may be empty.
__device__ inline void commit_copies() {}

// Waits until all but this thread's last PENDING batches are done. Other threads see them after a barrier.
template <int PENDING> __device__ inline void wait_for_copies() {}
#endif

}  // namespace warpfit
