// One warp's 16 x 16 x 16 product of bfloat16, summed in float: product += a * transpose(b).
//
// It uses mma.sync on sm_80 and later, MFMA on gfx90a, gfx942 and gfx950, and WMMA on gfx11.
// Other GPUs get the plain arithmetic below, which also documents the interface.
#pragma once

#include "warpfit_data.h"

namespace warpfit {

constexpr int FRAGMENT = 16;
constexpr int PRODUCT_VALUES = FRAGMENT * FRAGMENT / LANES;

// One lane's share of the product.
struct Product {
    float value[PRODUCT_VALUES];
};

}  // namespace warpfit

#ifndef WARPFIT_NO_MATRIX_UNITS
#include "warpfit_vendor_matrix.h"
#endif

#ifndef WARPFIT_MATRIX_UNITS
namespace warpfit {

// One lane's share of 16 rows of 16 steps along k.
struct Operand {
    Chunk half[2];
};

// Read an operand from shared memory, where `at(row, k)` is an element's address. Each run of eight
// steps must be one aligned chunk. The whole warp must call them.
template <typename At> __device__ inline Operand load_a(u32 lane, At at) {
    return {{*(const Chunk*)at(lane % 16, 0), *(const Chunk*)at(lane % 16, 8)}};
}
template <typename At> __device__ inline Operand load_b(u32 lane, At at) { return load_a(lane, at); }

// Where `value[i]` of a lane lies in the product.
__device__ inline u32 product_row(u32 lane, int i) { return lane / 16 * PRODUCT_VALUES + i; }
__device__ inline u32 product_column(u32 lane, int) { return lane % 16; }

// The whole warp must call it.
__device__ inline void multiply_add(Product& product, const Operand& a, const Operand& b) {
#pragma unroll
    for (int i = 0; i < PRODUCT_VALUES; ++i) {
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            Chunk row;
#pragma unroll
            for (int word = 0; word < 4; ++word) row[word] = shuffle((u32)a.half[half][word], product_row(lane(), i));
#pragma unroll
            for (int k = 0; k < BF16_PER_CHUNK; ++k) product.value[i] += bf16_at(row, k) * bf16_at(b.half[half], k);
        }
    }
}

}  // namespace warpfit
#endif
