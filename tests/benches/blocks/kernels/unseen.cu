// Kernels that the planner is judged on. Never fit it to these.
#include "common.h"

KERNEL compare_bytes(bool* y, const u8* x, u64 n) {
    const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] > x[n + i];
}

KERNEL dequantize(bf16* y, const signed char* x, u64 n) {
    const u64 i = thread_index();
    if (i < n) y[i] = narrow(x[i] * reinterpret_cast<const float*>(x)[i / 64]);
}

KERNEL black_scholes(float* y, const float* x, u64 n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    const float price = 5 + 25 * x[i], strike = 1 + 99 * x[n + i], years = 0.25f + x[2 * n + i];
    const float spread = 0.3f * sqrtf(years), d = (logf(price / strike) + 0.065f * years) / spread;
    const float discounted = strike * expf(-0.02f * years);
    const float call = price * normcdff(d) - discounted * normcdff(d - spread);
    y[i] = call;
    y[n + i] = call - price + discounted;
}

KERNEL rotary_bf16(u32* y, const u32* x, u64 n) {
    const u64 i = thread_index();
    if (i >= n / 2) return;
    float sine, cosine;
    __sincosf(u32(i / 64 % 4096) * exp2f(u32(i % 64) * -0.2f), &sine, &cosine);
    const float a = low(x[i]), b = high(x[i]);
    y[i] = pack(a * cosine - b * sine, a * sine + b * cosine);
}

KERNEL momentum_strided(float* y, const float* x, u64 n) {
    for (u64 i : thread_stride(n)) {
        const float velocity = y[n + i] = 0.9f * y[n + i] + x[i];
        y[i] -= 0.01f * velocity;
    }
}

KERNEL max_pool(float* y, const float* x, u64 width) {
    const u64 column = thread_index();
    if (column >= width) return;
    const float* corner = x + 4 * width * blockIdx.y + 2 * column;
    const float upper = fmaxf(corner[0], corner[1]), lower = fmaxf(corner[2 * width], corner[2 * width + 1]);
    y[blockIdx.y * width + column] = fmaxf(upper, lower);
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
