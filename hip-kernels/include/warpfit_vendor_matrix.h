// The AMD part of warpfit_matrix.h. Include that, not this.
#pragma once

#if (defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)) && WARPFIT_LANES == 64
#define WARPFIT_MATRIX_UNITS 1

// MFMA: each run of 16 lanes holds four steps along k, and four rows of the product.
namespace warpfit {

typedef short Operand __attribute__((ext_vector_type(4), may_alias));

template <typename At> __device__ inline Operand load_a(u32 lane, At at) {
    return *(const Operand*)at(lane % 16, lane / 16 * 4);
}

__device__ inline u32 product_row(u32 lane, int i) { return lane / 16 * 4 + i; }

#define WARPFIT_MULTIPLY_ADD(a, b, sum) __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, sum, 0, 0, 0)

}  // namespace warpfit

#elif defined(__GFX11__) && WARPFIT_LANES == 32
#define WARPFIT_MATRIX_UNITS 1

// WMMA: both halves of the warp hold the whole operands, and alternate rows of the product.
namespace warpfit {

typedef short Operand __attribute__((ext_vector_type(16)));

template <typename At> __device__ inline Operand load_a(u32 lane, At at) {
    const Chunk low = *(const Chunk*)at(lane % 16, 0), high = *(const Chunk*)at(lane % 16, 8);
    return __builtin_bit_cast(Operand, __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7));
}

__device__ inline u32 product_row(u32 lane, int i) { return 2 * i + lane / 16; }

#define WARPFIT_MULTIPLY_ADD(a, b, sum) __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, sum)

}  // namespace warpfit
#endif

#ifdef WARPFIT_MATRIX_UNITS
namespace warpfit {

template <typename At> __device__ inline Operand load_b(u32 lane, At at) { return load_a(lane, at); }

__device__ inline u32 product_column(u32 lane, int) { return lane % 16; }

__device__ inline void multiply_add(Product& product, const Operand& a, const Operand& b) {
    typedef float Sum __attribute__((ext_vector_type(PRODUCT_VALUES)));
    product = __builtin_bit_cast(Product, WARPFIT_MULTIPLY_ADD(a, b, __builtin_bit_cast(Sum, product)));
}

}  // namespace warpfit
#undef WARPFIT_MULTIPLY_ADD
#endif
