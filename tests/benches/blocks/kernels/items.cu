// Kernels whose threads take items. The planner was fitted to these.
#include "common.h"

KERNEL invert_bytes(u8* y, const u8* x, u64 n) {
    const u64 i = thread_index();
    if (i < n) y[i] = ~x[i];
}

KERNEL invert_bytes_strided(u8* y, const u8* x, u64 n) {
    for (u64 i : thread_stride(n)) y[i] = ~x[i];
}

KERNEL fill(float* y, const float*, u64 n) {
    const u64 i = thread_index();
    if (i < n) y[i] = 1;
}

KERNEL fill_bytes(u8* y, const float*, u64 n) {
    const u64 i = thread_index();
    if (i < n) y[i] = 1;
}

KERNEL fill_float4(float4* y, const float*, u64 n) {
    const u64 i = thread_index();
    if (i < n / 4) y[i] = make_float4(1, 1, 1, 1);
}

KERNEL cast_to_bf16(bf16* y, const float* x, u64 n) {
    const u64 i = thread_index();
    if (i < n) y[i] = narrow(x[i]);
}

KERNEL relu_bf16(bf16* y, const bf16* x, u64 n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = narrow(fmaxf(widen(x[i]), 0));
}

KERNEL add_bf16(bf16* y, const bf16* x, u64 n) {
    const u64 i = thread_index();
    if (i < n) y[i] = narrow(widen(x[i]) + widen(x[n + i]));
}

KERNEL scale(float* y, const float* x, u64 n) {
    const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 3 * x[i];
}

KERNEL scale_doubles(double* y, const double* x, u64 n) {
    const u64 i = thread_index();
    if (i < n) y[i] = 3 * x[i];
}

KERNEL copy_chunks(uint4* y, const uint4* x, u64 n) {
    const u64 i = thread_index();
    if (i < n) y[i] = x[i];
}

KERNEL silu_unrolled(float* __restrict__ y, const float* __restrict__ x, u64 n) {
    const u64 first = block_index() * blockDim.x * 4 + threadIdx.x;
    float values[4];
    for (u32 j = 0; j < 4; j++) values[j] = first + j * blockDim.x < n ? x[first + j * blockDim.x] : 0;
    for (u32 j = 0; j < 4; j++) {
        if (first + j * blockDim.x < n) y[first + j * blockDim.x] = values[j] * sigmoid(values[j]);
    }
}

KERNEL adam(float* y, const float* x, u64 n) {
    const u64 i = thread_index();
    if (i >= n) return;
    const float g = x[i], m = 0.9f * y[n + i] + 0.1f * g, v = 0.99f * fabsf(y[2 * n + i]) + 0.01f * g * g;
    y[i] -= 1e-3f * m / (sqrtf(v) + 1e-8f);
    y[n + i] = m;
    y[2 * n + i] = v;
}

KERNEL gather(float* y, const float* x, u64 n) {
    const u64 i = thread_index();
    if (i < n) y[i] = x[u64(x[i] * (n / 2))];
}

KERNEL scatter_add(float* y, const float* x, u64 n) {
    const u64 i = thread_index();
    if (i < n) atomicAdd(y + u64(x[i] * (n / 16)), 1.0f);
}

KERNEL stencil(float* y, const float* x, u64 n) {
    const u64 i = thread_index();
    if (i >= 2 && i + 2 < n) y[i] = x[i - 2] + 4 * x[i - 1] + 6 * x[i] + 4 * x[i + 1] + x[i + 2];
}

// Swaps the middle two of four dimensions, whose sizes the compiler cannot know.
KERNEL permute(float* y, const float* x, u64 n) {
    const u32 i = blockIdx.x * blockDim.x + threadIdx.x, width = 64 + (n >> 40), heads = 8 + (n >> 41);
    const u32 column = i % width, head = i / width % heads, token = i / width / heads % heads;
    const u32 from = ((i / width / heads / heads * heads + head) * heads + token) * width + column;
    if (i < n && from < n) y[i] = x[from];
}

KERNEL dropout(float* y, const float* x, u64 n) {
    const u64 i = thread_index();
    if (i >= n) return;
    u32 a = i, b = i >> 32, key = n;
    for (int round = 0; round < 10; round++, key += 0x9e3779b9) {
        const u64 product = u64(a) * 0xd256d193;
        a = (product >> 32) ^ key ^ b;
        b = product;
    }
    y[i] = a > 0x20000000 ? x[i] * 1.14f : 0;
}

KERNEL polynomial(float* y, const float* x, u64 n) {
    const u64 i = thread_index();
    if (i >= n) return;
    const float v = x[i];
    float sum = 0;
#pragma unroll
    for (int term = 0; term < 256; term++) sum = sum * v + 1.0f / (term + 1);
    y[i] = sum;
}

KERNEL escape_time(int* y, const float* x, u64 n) {
    const u64 i = thread_index();
    if (i >= n) return;
    const float real = 2.5f * i / n - 2, imaginary = x[i / 1024];
    float a = 0, b = 0;
    int turns = 0;
    for (; turns < 200 && a * a + b * b < 4; turns++) {
        const float next = a * a - b * b + real;
        b = 2 * a * b + imaginary;
        a = next;
    }
    y[i] = turns;
}

// Holds 72 values in registers.
KERNEL mix_registers(float* y, const float* x, u64 n) {
    const u64 i = thread_index();
    if (i >= n) return;
    float state[72], sum = 0;
#pragma unroll
    for (int j = 0; j < 72; j++) state[j] = x[i] + j;
#pragma unroll 1
    for (int round = 0; round < 2; round++) {
#pragma unroll
        for (int j = 0; j < 72; j++) state[j] = state[j] * 0.5f + state[(j + 7) % 72];
    }
#pragma unroll
    for (int j = 0; j < 72; j++) sum += state[j];
    y[i] = sum;
}

KERNEL convolve(float* y, const float* x, u64 n) {
    const u64 i = thread_index();
    const int taps = 15 + (n >> 40);
    if (i + taps >= n) return;
    float sum = 0;
    for (int tap = 0; tap < taps; tap++) sum += x[i + tap] * x[tap];
    y[i] = sum;
}

KERNEL partial_sums(float* y, const float* x, u64 n) {
    const u64 i = thread_index();
    const float sum = block_sum(i < n ? x[i] : 0);
    if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

KERNEL total(float* y, const float* x, u64 n) {
    const u64 i = thread_index();
    const float sum = block_sum(i < n ? x[i] : 0);
    if (threadIdx.x == 0) atomicAdd(y, sum);
}

KERNEL total_by_tree(float* y, const float* x, u64 n) {
    __shared__ float partial[1024];
    const u64 i = thread_index();
    partial[threadIdx.x] = i < n ? x[i] : 0;
    __syncthreads();
    for (u32 half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
        __syncthreads();
    }
    if (threadIdx.x == 0) atomicAdd(y, partial[0]);
}

KERNEL dot_strided(float* y, const float* x, u64 n) {
    float sum = 0;
    for (u64 i : thread_stride(n)) sum += x[i] * x[n + i];
    sum = block_sum(sum);
    if (threadIdx.x == 0) atomicAdd(y, sum);
}

KERNEL histogram_strided(u32* y, const float* x, u64 n) {
    __shared__ u32 bins[256];
    EACH_COLUMN(bin, 256) bins[bin] = 0;
    __syncthreads();
    for (u64 i : thread_stride(n)) atomicAdd(bins + int(x[i] * 255), 1);
    __syncthreads();
    EACH_COLUMN(bin, 256) atomicAdd(y + bin, bins[bin]);
}

KERNEL gelu_bf16_strided(bf16* y, const bf16* x, u64 n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < int(n); i += blockDim.x * gridDim.x) {
        y[i] = narrow(widen(x[i]) * normcdff(widen(x[i])));
    }
}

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

// The rest have a row of a matrix on each grid.y.

KERNEL add_bias(float* y, const float* x, u64 width) {
    const u64 column = thread_index(), at = blockIdx.y * width + column;
    if (column < width) y[at] = x[at] + x[column];
}

KERNEL transpose(float* y, const float* x, u64 width) {
    const u64 column = thread_index();
    if (column < width) y[blockIdx.y * width + column] = x[column * gridDim.y + blockIdx.y];
}

KERNEL blur_bytes(u8* y, const u8* x, u64 width) {
    const u64 column = thread_index(), at = blockIdx.y * width + column;
    if (column == 0 || column + 1 >= width || blockIdx.y == 0 || blockIdx.y + 1 == gridDim.y) return;
    y[at] = (x[at - width] + x[at - 1] + 4 * x[at] + x[at + 1] + x[at + width]) / 8;
}

KERNEL max_pool(float* y, const float* x, u64 width) {
    const u64 column = thread_index();
    if (column >= width) return;
    const float* corner = x + 4 * width * blockIdx.y + 2 * column;
    const float upper = fmaxf(corner[0], corner[1]), lower = fmaxf(corner[2 * width], corner[2 * width + 1]);
    y[blockIdx.y * width + column] = fmaxf(upper, lower);
}
