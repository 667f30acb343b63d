// Prints each error that it reads. A test finds a line by the comment that ends it.
#include <cstdio>
#include <hip/hip_runtime.h>

__global__ void fill(float* out) { out[threadIdx.x] = 1; }
__global__ void __launch_bounds__(256) bounded(float* out) { out[threadIdx.x] = 1; }

int main() {
    float* out = nullptr;
    void* arguments[] = {&out};
    fill<<<8, 2048>>>(out); // read
    std::printf("%d\n", hipGetLastError());
    fill<<<8, 256>>>(out);
    std::printf("%d\n", hipGetLastError());
    bounded<<<8, 512>>>(out); // bounds
    std::printf("%d\n", hipPeekAtLastError());
    fill<<<8, 256, 98304>>>(out); // unread
    fill<<<8, 256>>>(out);
    std::printf("%d\n", hipLaunchCooperativeKernel((void*)fill, 100000, 256, arguments, 0, nullptr)); // cooperative
    std::printf("%d\n", hipGetLastError());

    hipGraph_t graph;
    hipGraphNode_t node;
    hipKernelNodeParams empty = {dim3(64), nullptr, (void*)bounded, dim3(0), arguments, 0};
    std::printf("%d\n", hipGraphCreate(&graph, 0));
    std::printf("%d\n", hipGraphAddKernelNode(&node, graph, nullptr, 0, &empty)); // node
    std::printf("%d\n", hipDeviceSynchronize());
}
