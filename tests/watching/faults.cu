// Planted faults, in a program that reads no error. check.py finds each line by its comment.
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda_runtime.h>

__global__ void fill(float* out) { out[threadIdx.x] = 1; }
__global__ void __launch_bounds__(256) bounded(float* out) { out[threadIdx.x] = 1; }
__global__ void together() { cooperative_groups::this_grid().sync(); }
__global__ void staged(float* out) {
    extern __shared__ float tile[];
    out[0] = tile[threadIdx.x];
}
__global__ void rows(char* out, int pitch) { out[int(blockIdx.x) * pitch] = 1; }

int main() {
    char* bytes = nullptr;
    cudaMalloc(&bytes, 5ULL << 30);
    float* out = reinterpret_cast<float*>(bytes);
    void* arguments[] = {&out};
    fill<<<8, 256>>>(out);
    fill<<<dim3(8, 70000), 256>>>(out);  // fill: grid-dim
    fill<<<8, 2048>>>(out);              // fill: threads-per-block
    fill<<<0, 256>>>(out);               // fill: empty-grid
    bounded<<<8, 512>>>(out);            // bounded: launch-bounds
    staged<<<8, 256, 65536>>>(out);      // staged: shared-memory
    cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536);
    staged<<<8, 256, 65536>>>(out);
    cudaLaunchCooperativeKernel((void*)together, 100000, 256, nullptr);  // together: residency

    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {16, 1, 1};
    cudaLaunchConfig_t config = {32, 64, 0, nullptr, &cluster, 1};
    cudaLaunchKernelExC(&config, (void*)fill, arguments);  // fill: cluster

    // The index wraps to below the pointer, where this allocation still is.
    rows<<<1000, 1>>>(bytes + (5ULL << 29), 65536);
    rows<<<32769, 1>>>(bytes + (5ULL << 29), 65536);  // rows: index-width

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    cudaGraphNode_t node;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    bounded<<<4, 64, 0, stream>>>(out);
    cudaStreamEndCapture(stream, &graph);
    cudaKernelNodeParams tall = {(void*)bounded, dim3(1, 1, 70000), 64, 0, arguments, nullptr};
    cudaGraphAddKernelNode(&node, graph, nullptr, 0, &tall);  // bounded: grid-dim
    std::printf("%d\n", cudaGraphInstantiate(&runnable, graph, 0));
    std::printf("%d\n", cudaGraphLaunch(runnable, stream));
    std::printf("%d\n", cudaDeviceSynchronize());
}
