// The NVIDIA part of warpfit_matrix.h. Include that, not this.
#pragma once

#if __CUDA_ARCH__ >= 800
#define WARPFIT_MATRIX_UNITS 1

namespace warpfit {

typedef Chunk Operand;

// Four 8 x 8 matrices; each run of eight lanes gives the rows of one.
__device__ inline Operand load_quarters(const bf16* row) {
    Operand o;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(o[0]), "=r"(o[1]), "=r"(o[2]), "=r"(o[3])
                 : "r"(shared_address(row))
                 : "memory");
    return o;
}

template <typename At> __device__ inline Operand load_a(u32 lane, At at) {
    return load_quarters(at(lane % 16, lane / 16 * 8));
}

template <typename At> __device__ inline Operand load_b(u32 lane, At at) {
    return load_quarters(at(lane / 16 * 8 + lane % 8, lane / 8 % 2 * 8));
}

__device__ inline u32 product_row(u32 lane, int i) { return lane / 4 + i / 2 % 2 * 8; }
__device__ inline u32 product_column(u32 lane, int i) { return lane % 4 * 2 + i % 2 + i / 4 * 8; }

__device__ inline void multiply_add(Product& product, const Operand& a, const Operand& b) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        float* sum = product.value + 4 * half;
        asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * half]), "r"(b[2 * half + 1]));
    }
}

}  // namespace warpfit
#endif
