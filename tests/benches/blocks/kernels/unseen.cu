// Kernels that the planner is judged on. Never fit it to these: whoever learns from their results
// moves them to the fitted ones, and writes new ones.
#include "common.h"

KERNEL lookup_bytes(u8* y, const u8* x, u64 n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[x[i]];
}

KERNEL widen_to_doubles(double* y, const int* x, u64 n) {
    const u64 i = thread_index();
    if (i < n) y[i] = x[i];
}

KERNEL masked_fill(bf16* y, const bf16* x, u64 n) {
    const u64 i = thread_index();
    if (i < n) y[i] = reinterpret_cast<const u8*>(x + n)[i] & 1 ? narrow(-1e9f) : x[i];
}

KERNEL rgba_to_gray(uchar4* y, const uint4* x, u64 n) {
    const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n / 4) return;
    const auto gray = [](u32 p) { return u8((77 * (p & 255) + 150 * (p >> 8 & 255) + 29 * (p >> 16 & 255)) >> 8); };
    const uint4 four = x[i];
    y[i] = make_uchar4(gray(four.x), gray(four.y), gray(four.z), gray(four.w));
}

KERNEL squared_error_strided(float* y, const float* x, u64 n) {
    float sum = 0;
    for (u64 i : thread_stride(n)) {
        const float error = x[i] - x[n + i];
        y[i] = 2 * error;
        sum += error * error;
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) atomicAdd(y + n, sum);
}

KERNEL heat_step(float* y, const float* x, u64 width) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x, w = width, row = blockIdx.y;
    if (column >= w) return;
    const int left = max(column - 1, 0), right = min(column + 1, w - 1);
    const int above = max(row - 1, 0), below = min(row + 1, int(gridDim.y) - 1);
    const float around = x[row * w + left] + x[row * w + right] + x[above * w + column] + x[below * w + column];
    y[row * w + column] = 0.2f * (x[row * w + column] + around);
}

KERNEL log_softmax_bf16(bf16* y, const bf16* x, u64 n) {
    const bf16* row = x + blockIdx.x * n;
    float peak = -3e38f, sum = 0;
    EACH_COLUMN(i, int(n)) peak = fmaxf(peak, widen(row[i]));
    peak = block_max(peak);
    EACH_COLUMN(i, int(n)) sum += __expf(widen(row[i]) - peak);
    const float shift = peak + __logf(block_sum(sum));
    EACH_COLUMN(i, int(n)) y[blockIdx.x * n + i] = narrow(widen(row[i]) - shift);
}

KERNEL norm_gradient(float* __restrict__ y, const float* __restrict__ x, u64 n) {
    const float *input = x + 2 * n * blockIdx.x, *gradient = input + n, *weights = x;
    float sum = 0, along = 0;
    for (u32 i = threadIdx.x; i < n; i += blockDim.x) {
        sum += gradient[i] * weights[i];
        along += gradient[i] * weights[i] * input[i];
    }
    sum = block_sum(sum) / n, along = block_sum(along) / n;
    for (u32 i = threadIdx.x; i < n; i += blockDim.x) {
        y[blockIdx.x * n + i] = gradient[i] * weights[i] - sum - input[i] * along;
    }
}

KERNEL row_variance(float* y, const float* x, u64 n) {
    float sum = 0, squares = 0;
    for (u64 i = threadIdx.x; i < n; i += blockDim.x) {
        const float v = x[blockIdx.x * n + i];
        sum += v;
        squares += v * v;
    }
    const float mean = block_sum(sum) / n, variance = block_sum(squares) / n - mean * mean;
    if (threadIdx.x == 0) y[blockIdx.x] = variance;
}

KERNEL scale_rows_bf16x4(uint2* y, const uint2* x, u64 n) {
    const float factor = reinterpret_cast<const float*>(x)[blockIdx.x];
    const auto scaled = [=](u32 pair) { return pack(low(pair) * factor, high(pair) * factor); };
    EACH_COLUMN(i, int(n / 4)) {
        const uint2 four = x[blockIdx.x * (n / 4) + i];
        y[blockIdx.x * (n / 4) + i] = make_uint2(scaled(four.x), scaled(four.y));
    }
}
