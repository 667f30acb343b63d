// Ordinary kernels that take any whole number of warps. All have the same parameters.
#include "warpfit.h"
using namespace warpfit;

extern "C" __global__ void tiny(float* y, const float* x, u64 n) {
    if (thread_index() < n) y[thread_index()] = x[0];
}

extern "C" __global__ void axpy(float* y, const float* x, u64 n) {
    const u64 i = thread_index();
    if (i < n) y[i] += 2 * x[i];
}

extern "C" __global__ void axpy_strided(float* y, const float* x, u64 n) {
    for (u64 i : thread_stride(n)) y[i] += 2 * x[i];
}

extern "C" __global__ void axpy_float4(float4* y, const float4* x, u64 n) {
    const u64 i = thread_index();
    if (i >= n / 4) return;
    const float4 a = x[i], b = y[i];
    y[i] = make_float4(b.x + 2 * a.x, b.y + 2 * a.y, b.z + 2 * a.z, b.w + 2 * a.w);
}

extern "C" __global__ void gelu(float* y, const float* x, u64 n) {
    const u64 i = thread_index();
    if (i >= n) return;
    const float v = x[i];
    y[i] = 0.5f * v * (1 + tanhf(0.79788456f * (v + 0.044715f * v * v * v)));
}

extern "C" __global__ void row_sum(float* y, const float* x, u64 columns) {
    const float* row = x + blockIdx.x * columns;
    const int n = columns;
    float sum = 0;
#pragma unroll 4
    for (int i = threadIdx.x; i < n; i += blockDim.x) sum += row[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

extern "C" __global__ void rms_norm(float* __restrict__ y, const float* __restrict__ x, u64 columns) {
    const float* row = x + blockIdx.x * columns;
    float* out = y + blockIdx.x * columns;
    const int n = columns;
    float squares = 0;
#pragma unroll 4
    for (int i = threadIdx.x; i < n; i += blockDim.x) squares += row[i] * row[i];
    const float scale = rsqrtf(block_sum(squares) / n + 1e-6f);
#pragma unroll 4
    for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = row[i] * scale;
}

extern "C" __global__ void softmax(float* __restrict__ y, const float* __restrict__ x, u64 columns) {
    const float* row = x + blockIdx.x * columns;
    float* out = y + blockIdx.x * columns;
    const int n = columns;
    float peak = -3e38f, sum = 0;
#pragma unroll 4
    for (int i = threadIdx.x; i < n; i += blockDim.x) peak = fmaxf(peak, row[i]);
    peak = block_max(peak);
#pragma unroll 4
    for (int i = threadIdx.x; i < n; i += blockDim.x) sum += __expf(row[i] - peak);
    const float scale = 1 / block_sum(sum);
#pragma unroll 4
    for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = __expf(row[i] - peak) * scale;
}

extern "C" __global__ void scramble(float* y, const float*, u64 n) {
    for (u64 i : thread_stride(n)) y[i] = ((i * 0x9e3779b97f4a7c15ull) >> 40) / 16777216.0f;
}
