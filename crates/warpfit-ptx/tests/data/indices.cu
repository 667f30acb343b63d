// Index arithmetic that compilers disguise, and arithmetic that wraps on purpose.

#define KERNEL(name) extern "C" __global__ void name(int* out, const int* in, unsigned n)
#define FIRST (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(backwards) {
    size_t count = n;
    for (unsigned d = 0; d < count; d++) out[(unsigned)(count - 1 - d)] += in[d];
}

KERNEL(chunk) {
    unsigned first = FIRST * 4, last = min(first + 4, n);
    for (unsigned i = first; i < last; i++) out[i] = in[i];
}

KERNEL(padded) {
    unsigned i = FIRST;
    if (i < n) out[(i >> 6) << 8 | (i & 63)] = 1;
}

KERNEL(hashed) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[(unsigned)i * 2654435761u % n];
}

KERNEL(relayed) {
    __shared__ int base;
    if (threadIdx.x == 0) base = blockIdx.x * n;
    __syncthreads();
    out[base] = 1;
}

KERNEL(gathered) { out[blockIdx.x] = in[in[blockIdx.x] * (int)n]; }

KERNEL(behind_data) {
    if (in[blockIdx.x]) out[(int)(blockIdx.x * n)] = 1;
}

KERNEL(hoisted) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
#pragma unroll 1
    for (int column = 0; column < (int)n; column++) {
        out[row * (int)n + column] = 1;
    }
}

KERNEL(triangle) {
    int i = FIRST;
    if (i < (int)n) out[(int)((size_t)i * (size_t)(i + 1) / 2)] = 1;
}

KERNEL(scaled_hash) {
    for (size_t i = FIRST; i < n; i += gridDim.x * blockDim.x) out[i] = in[(unsigned)i * 4 * 1664525u >> 20];
}

KERNEL(in_a_short) { out[(unsigned short)FIRST] = 1; }

extern "C" __global__ void narrowed_argument(int* out, const int* in, size_t n) {
    if (FIRST < (unsigned)n) out[FIRST] = 1;
}
