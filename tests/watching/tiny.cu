// Prints the nanoseconds that a launch of an almost empty kernel takes: the best of several rounds.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>

__global__ void tiny(float* out, int n) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < n) out[at] += 1;
}

// Arguments: the rounds, the launches of each, and how many shapes they go through.
int main(int, char** arguments) {
    const int rounds = std::atoi(arguments[1]), launches = std::atoi(arguments[2]);
    const int shapes = std::atoi(arguments[3]);
    float* out = nullptr;
    cudaMalloc(&out, 1 << 26);
    double best = 1e9;
    for (long round = 0; round < rounds; round++) {
        const auto start = std::chrono::steady_clock::now();
        for (int launch = 0; launch < launches; launch++) {
            const int n = 1 + (round * launches + launch) % shapes;
            tiny<<<1 + n % 64, 32>>>(out, n);
        }
        cudaDeviceSynchronize();
        const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
        best = std::min(best, time.count() / launches);
    }
    std::printf("%.1f\n", best);
    return cudaGetLastError();
}
