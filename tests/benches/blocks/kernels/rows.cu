// Kernels whose blocks take rows. The planner was fitted to these.
#include "common.h"

KERNEL row_sum_plain(float* y, const float* x, u64 n) {
    float sum = 0;
    for (u64 i = threadIdx.x; i < n; i += blockDim.x) sum += x[blockIdx.x * n + i];
    sum = block_sum(sum);
    if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

KERNEL row_max_bf16(float* y, const bf16* x, u64 n) {
    float peak = -3e38f;
    EACH_COLUMN(i, int(n)) peak = fmaxf(peak, widen(x[blockIdx.x * n + i]));
    peak = block_max(peak);
    if (threadIdx.x == 0) y[blockIdx.x] = peak;
}

KERNEL row_sum_float4(float* y, const float4* x, u64 n) {
    float sum = 0;
    EACH_COLUMN(i, int(n / 4)) {
        const float4 v = x[blockIdx.x * (n / 4) + i];
        sum += v.x + v.y + v.z + v.w;
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

KERNEL row_sum_by_tree(float* y, const float* x, u64 n) {
    __shared__ float partial[1024];
    float sum = 0;
    EACH_COLUMN(i, int(n)) sum += x[blockIdx.x * n + i];
    partial[threadIdx.x] = sum;
    __syncthreads();
    for (u32 half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
        __syncthreads();
    }
    if (threadIdx.x == 0) y[blockIdx.x] = partial[0];
}

KERNEL argmax(int* y, const float* x, u64 n) {
    float peak = -3e38f;
    int at = 0;
    EACH_COLUMN(i, int(n)) {
        const float v = x[blockIdx.x * n + i];
        if (v > peak) peak = v, at = i;
    }
    at = block_max(peak == block_max(peak) ? at : 0);
    if (threadIdx.x == 0) y[blockIdx.x] = at;
}

KERNEL matrix_vector(float* __restrict__ y, const float* __restrict__ x, u64 n) {
    float sum = 0;
    EACH_COLUMN(i, int(n)) sum += x[blockIdx.x * n + i] * x[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

KERNEL log_sum_exp(float* y, const float* x, u64 n) {
    float peak = -3e38f, sum = 0;
    EACH_COLUMN(i, int(n)) {
        const float v = x[blockIdx.x * n + i], next = fmaxf(peak, v);
        sum = sum * expf(peak - next) + expf(v - next);
        peak = next;
    }
    const float top = block_max(peak);
    sum = block_sum(sum * expf(peak - top));
    if (threadIdx.x == 0) y[blockIdx.x] = top + logf(sum);
}

KERNEL embedding(float* y, const float* x, u64 n) {
    const float* row = x + u64(x[blockIdx.x] * (gridDim.x - 1)) * n;
    EACH_COLUMN(i, int(n)) y[blockIdx.x * n + i] = row[i];
}

KERNEL copy_rows(uint4* __restrict__ y, const uint4* __restrict__ x, u64 n) {
    EACH_COLUMN(i, int(n / 4)) y[blockIdx.x * (n / 4) + i] = x[blockIdx.x * (n / 4) + i];
}

KERNEL swiglu_bf16(bf16* __restrict__ y, const bf16* __restrict__ x, u64 n) {
    const bf16* row = x + 2 * n * blockIdx.x;
    for (u64 i = threadIdx.x; i < n; i += blockDim.x) {
        y[blockIdx.x * n + i] = narrow(widen(row[i]) * sigmoid(widen(row[i])) * widen(row[n + i]));
    }
}

KERNEL layer_norm(float* y, const float* x, u64 n) {
    const float* row = x + blockIdx.x * n;
    float sum = 0, squares = 0;
    EACH_COLUMN(i, int(n)) sum += row[i];
    const float mean = block_sum(sum) / n;
    EACH_COLUMN(i, int(n)) squares += (row[i] - mean) * (row[i] - mean);
    const float scale = rsqrtf(block_sum(squares) / n + 1e-5f);
    EACH_COLUMN(i, int(n)) y[blockIdx.x * n + i] = (row[i] - mean) * scale * x[i] + x[n + i];
}

KERNEL rms_norm_float4(float4* __restrict__ y, const float4* __restrict__ x, u64 n) {
    const float4* row = x + blockIdx.x * (n / 4);
    float squares = 0;
    EACH_COLUMN(i, int(n / 4)) {
        const float4 v = row[i];
        squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
    }
    const float scale = rsqrtf(block_sum(squares) / n + 1e-6f);
    EACH_COLUMN(i, int(n / 4)) {
        const float4 v = row[i];
        y[blockIdx.x * (n / 4) + i] = make_float4(v.x * scale, v.y * scale, v.z * scale, v.w * scale);
    }
}

KERNEL rms_norm_bf16(bf16* __restrict__ y, const bf16* __restrict__ x, u64 n) {
    const bf16* row = x + blockIdx.x * n;
    float squares = 0;
    EACH_COLUMN(i, int(n)) squares += widen(row[i]) * widen(row[i]);
    const float scale = rsqrtf(block_sum(squares) / n + 1e-6f);
    EACH_COLUMN(i, int(n)) y[blockIdx.x * n + i] = narrow(widen(row[i]) * scale * widen(x[i]));
}

KERNEL softmax_bf16x8(uint4* __restrict__ y, const uint4* __restrict__ x, u64 n) {
    const uint4* row = x + blockIdx.x * (n / 8);
    const auto exps = [](u32 pair) { return __expf(low(pair)) + __expf(high(pair)); };
    float sum = 0;
    EACH_COLUMN(i, int(n / 8)) {
        const uint4 v = row[i];
        sum += exps(v.x) + exps(v.y) + exps(v.z) + exps(v.w);
    }
    const float scale = __frcp_rn(block_sum(sum));
    const auto share = [=](u32 pair) { return pack(__expf(low(pair)) * scale, __expf(high(pair)) * scale); };
    EACH_COLUMN(i, int(n / 8)) {
        const uint4 v = row[i];
        y[blockIdx.x * (n / 8) + i] = make_uint4(share(v.x), share(v.y), share(v.z), share(v.w));
    }
}

// Keeps the exponentials in its output, and scales them there.
KERNEL softmax_in_place(float* y, const float* x, u64 n) {
    const float* row = x + blockIdx.x * n;
    float* out = y + blockIdx.x * n;
    float peak = -3e38f, sum = 0;
    EACH_COLUMN(i, int(n)) peak = fmaxf(peak, row[i]);
    peak = block_max(peak);
    EACH_COLUMN(i, int(n)) sum += out[i] = expf(row[i] - peak);
    sum = block_sum(sum);
    EACH_COLUMN(i, int(n)) out[i] /= sum;
}

KERNEL quantize_rows(signed char* __restrict__ y, const float* __restrict__ x, u64 n) {
    const float* row = x + blockIdx.x * n;
    float peak = 1e-9f;
    EACH_COLUMN(i, int(n)) peak = fmaxf(peak, fabsf(row[i]));
    const float scale = 127 / block_max(peak);
    EACH_COLUMN(i, int(n)) y[blockIdx.x * n + i] = rintf(row[i] * scale);
}

// A barrier in each turn.
KERNEL running_max(float* y, const float* x, u64 n) {
    float peak = -3e38f;
    for (int first = 0; first < int(n); first += blockDim.x) {
        const int i = first + threadIdx.x;
        peak = fmaxf(peak, block_max(i < int(n) ? x[blockIdx.x * n + i] : peak));
        if (i < int(n)) y[blockIdx.x * n + i] = peak;
    }
}

KERNEL row_histogram(u32* y, const u8* x, u64 n) {
    __shared__ u32 bins[64];
    EACH_COLUMN(bin, 64) bins[bin] = 0;
    __syncthreads();
    EACH_COLUMN(i, int(n)) atomicAdd(bins + x[blockIdx.x * n + i] % 64, 1);
    __syncthreads();
    EACH_COLUMN(bin, 64) y[blockIdx.x * 64ull + bin] = bins[bin];
}

KERNEL residual_norm_bf16(u32* __restrict__ y, const u32* __restrict__ x, u64 n) {
    const int pairs = n / 2;
    const u32* row = x + blockIdx.x * n;
    u32* out = y + blockIdx.x * (n / 2);
    float sum = 0, squares = 0;
    EACH_COLUMN(i, pairs) {
        const float a = low(row[i]) + low(row[pairs + i]), b = high(row[i]) + high(row[pairs + i]);
        sum += a + b;
        squares += a * a + b * b;
        out[i] = pack(a, b);
    }
    const float mean = block_sum(sum) / n, scale = rsqrtf(block_sum(squares) / n - mean * mean + 1e-5f);
    EACH_COLUMN(i, pairs) out[i] = pack((low(out[i]) - mean) * scale, (high(out[i]) - mean) * scale);
}

KERNEL softmax_gradient(float* y, const float* x, u64 n) {
    const float *share = x + 2 * n * blockIdx.x, *gradient = share + n;
    float sum = 0;
    EACH_COLUMN(i, int(n)) sum += share[i] * gradient[i];
    sum = block_sum(sum);
    EACH_COLUMN(i, int(n)) y[blockIdx.x * n + i] = share[i] * (gradient[i] - sum);
}

KERNEL cosine(float* y, const float2* x, u64 n) {
    const float2 *left = x + blockIdx.x * n, *right = left + n / 2;
    float dot = 0, lefts = 0, rights = 0;
    EACH_COLUMN(i, int(n / 2)) {
        const float2 a = left[i], b = right[i];
        dot += a.x * b.x + a.y * b.y;
        lefts += a.x * a.x + a.y * a.y;
        rights += b.x * b.x + b.y * b.y;
    }
    const float value = block_sum(dot) * rsqrtf(block_sum(lefts) * block_sum(rights));
    if (threadIdx.x == 0) y[blockIdx.x] = value;
}

KERNEL count_mask(int* y, const u8* x, u64 n) {
    int count = 0;
    EACH_COLUMN(i, int(n)) count += x[blockIdx.x * n + i] > 127;
    count = block_sum(count);
    if (threadIdx.x == 0) y[blockIdx.x] = count;
}
