// Kernels that work on AMD, among some that cannot. A comment names the line that stops each.
#include <cub/cub.cuh>
#include <mma.h>  // and so cuda_fp16.h
#include <vector>

using namespace nvcuda;

__device__ unsigned lane_by_ptx() {
    unsigned lane;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));  // stops direct_ptx far_ptx chosen_ptx
    return lane;
}
__device__ void never_called(const float* from) { asm("prefetch.global.L2 [%0];" ::"l"(from)); }
__device__ __noinline__ unsigned far() { return lane_by_ptx() + 1; }
__device__ __noinline__ unsigned farther(unsigned* out) { return out[far()]; }
__device__ __noinline__ unsigned harmless(unsigned* out) { return out[out[0]]; }

template <bool BY_PTX> __device__ unsigned lane() {
    if constexpr (BY_PTX) return lane_by_ptx();
    asm volatile("" ::: "memory");
    return threadIdx.x % warpSize;
}

typedef cub::WarpReduce<float> Reduce;  // stops by_cub
struct Staged {
    cub::BlockScan<int, 128>::TempStorage storage;  // stops by_member
    int total;
};

template <typename T> struct Width { static constexpr int BYTES = 0; };
template <> struct Width<half> {
    cub::NullType tag;  // stops by_specialisation
    static constexpr int BYTES = 2;
};

extern "C" {
__global__ void direct_ptx(unsigned* out) { *out = lane_by_ptx(); }
__global__ void far_ptx(unsigned* out) { *out = farther(out); }
__global__ void chosen_ptx(unsigned* out) { *out = lane<true>(); }
__global__ void chosen_plain(unsigned* out) { *out = lane<false>(); }
__global__ void far_plain(unsigned* out) { *out = harmless(out); }

__global__ void by_wmma(const half* a, float* out) {
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;  // stops by_wmma
    wmma::store_matrix_sync(out, sum, 16, wmma::mem_row_major);
}
__global__ void by_cub(float* out) {
    __shared__ Reduce::TempStorage storage;
    *out = Reduce(storage).Sum(*out);
}
__global__ void by_member(int* out) { *out = sizeof(Staged); }
__global__ void by_specialisation(int* out) { *out = Width<half>::BYTES; }
__global__ void by_parameter(cub::KeyValuePair<int, float>* out) {}  // stops by_parameter
__global__ void by_label(int* out) {
    switch (*out) {
        case cub::BLOCK_LOAD_DIRECT: *out = 1; break;  // stops by_label
        default: *out = 2;
    }
}

__global__ void waiting(int* out) {
    __shared__ volatile int ready;
    if (threadIdx.x == 32) ready = 1;
    while (!ready) {}  // stops waiting
    *out = 1;
}

#if __CUDA_ARCH__ >= 900
__global__ void only_on_hopper(int* out) { *out = 1; }  // stops only_on_hopper
#endif
__global__ void hollow(int* out) {  // stops hollow
#if __CUDA_ARCH__ >= 900
    *out = 1;
#endif
}
#if __CUDA_ARCH__ >= 800
__global__ void from_ampere(int* out) { *out = 1; }
#endif
}

template <typename T> __global__ void fill(T* out) { out[threadIdx.x] = 1; }

[[nodiscard]] cudaError_t launch(half* out, cudaStream_t stream) {
    std::vector<int> sizes(3);
    fill<<<1, 32, 0, stream>>>(out);
    return cudaGetLastError();
}
