// Kernels whose work can be counted by eye.
#define KERNEL extern "C" __global__ void
#define ITEM (blockIdx.x * (size_t)blockDim.x + threadIdx.x)
#define EACH(i, n) for (int i = threadIdx.x; i < (n); i += blockDim.x)

KERNEL bytes(char* y, const char* x) { y[ITEM] = x[ITEM]; }
KERNEL vectors(float4* y, const float4* x) { y[ITEM] = x[ITEM]; }
KERNEL gather(float* y, const float* x, const int* from) { y[ITEM] = x[from[ITEM]]; }
KERNEL stencil(float* y, const float* x) { y[ITEM] = x[ITEM] + x[ITEM + 1] + x[ITEM + 2]; }

KERNEL strided_total(float* y, const double* x, size_t n) {
    float sum = 0;
    for (size_t i = ITEM; i < n; i += gridDim.x * (size_t)blockDim.x) sum += x[i];
    atomicAdd(y, sum);
}

KERNEL two_passes(float* y, const float* x, const float* weights, int n) {
    __shared__ float sum;
    EACH(i, n) atomicAdd(&sum, x[blockIdx.x * n + i]);
    __syncthreads();
    EACH(i, n) y[blockIdx.x * n + i] = x[blockIdx.x * n + i] * weights[i] * sum;
}

// The compiler unrolls it, and adds a loop for the remainder.
KERNEL unrolled(float* __restrict__ y, const float* __restrict__ x, int n) {
#pragma unroll 4
    for (int turn = 0, i = threadIdx.x; turn < n; turn++, i += blockDim.x) y[blockIdx.x * n + i] = x[blockIdx.x * n + i];
}

KERNEL step_as_argument(short* y, int n, int block) {
    for (int i = threadIdx.x; i < n; i += block) y[blockIdx.x * n + i] = 0;
}

KERNEL packed_halves(float* y, const uint2* x, int n) {
    float sum = 0;
    EACH(i, n / 4) {
        const uint2 four = x[blockIdx.x * n / 4 + i];
        sum += __uint_as_float(four.x & 0xffff0000) + __uint_as_float(four.y << 16);
    }
    y[ITEM] = sum;
}

KERNEL fixed_table(int* y) { EACH(bin, 2000) atomicAdd(y + bin, 1); }
