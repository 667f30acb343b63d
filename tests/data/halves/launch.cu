// A CUDA kernel and its launch, for an ordinary build with cuda_on_amd.h.
#include <cuda_runtime.h>

#include <warpfit/launch.hpp>

__global__ void warp_totals(int* values) {
    for (int step = warpSize / 2; step > 0; step /= 2) values[0] += __shfl_xor_sync(0xffffffff, values[0], step);
}

int main() {
    using namespace warpfit;
    static const auto totals = declare(warp_totals, Contract().block(BlockRule::AnyWarps).lanes(Lanes::Exactly(32)));
    totals.launch(Request::for_grid(5).num_warps(3), nullptr, nullptr).throw_if_failed();
    return cudaDeviceSynchronize() != cudaSuccess;
}
