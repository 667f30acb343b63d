// Makes and checks a sparse update that is too large for the host. Item i names row TABLE_ROWS - 1 - i.
#include "warpfit.h"

using namespace warpfit;

// Between 0.5 and 1.5, exactly a float.
__device__ float noise(u64 seed, u64 at) {
    u64 bits = (at * 3 + seed) * 0x9e3779b97f4a7c15ull;
    bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9ull;
    return 0.5f + (bits >> 44) / 1048576.0f;
}

extern "C" __global__ void fill(float* weights, float* moments, u32* indices, float* gradients) {
    for (u64 at : thread_stride(TABLE_ROWS * WIDTH)) weights[at] = noise(0, at);
    for (u64 at : thread_stride(TABLE_ROWS)) moments[at] = noise(1, at);
    for (u64 at : thread_stride(COUNT * WIDTH)) gradients[at] = noise(2, at);
    for (u64 at : thread_stride(COUNT)) indices[at] = TABLE_ROWS - 1 - at;
}

__device__ bool is_close(float value, double wanted) { return fabs(value - wanted) <= 2e-6; }

extern "C" __global__ void check(const float* weights, const float* moments, u64* wrong_rows) {
    for (u64 row : thread_stride(TABLE_ROWS)) {
        const u64 item = TABLE_ROWS - 1 - row;
        const auto gradient = [&](int i) -> double { return item < COUNT ? noise(2, item * WIDTH + i) : 0.0f; };
        double moment = noise(1, row);
        for (int i = 0; i < WIDTH; ++i) moment += gradient(i) * gradient(i) / WIDTH;
        bool right = is_close(moments[row], moment);
        const double rate = RATE / (sqrt(moment) + EPSILON);
        for (int i = 0; i < WIDTH; ++i)
            right &= is_close(weights[row * WIDTH + i], noise(0, row * WIDTH + i) - rate * gradient(i));
        if (!right) atomicAdd(wrong_rows, 1ull);
    }
}
