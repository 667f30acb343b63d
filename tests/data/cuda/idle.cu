// Kernels that return at once when `run` is 0, but hold registers and static shared memory.
template <int VALUES, int STATIC_FLOATS> __device__ void hold(float* data, int run) {
    if (!run) return;
    float values[VALUES];
#pragma unroll
    for (int i = 0; i < VALUES; i++) values[i] = ((volatile float*)data)[i * run + threadIdx.x];
    if constexpr (STATIC_FLOATS > 0) {
        __shared__ volatile float shared[STATIC_FLOATS];
        shared[threadIdx.x % STATIC_FLOATS] = values[0];
        __syncthreads();
        values[0] += shared[run % STATIC_FLOATS];
    }
#pragma unroll
    for (int i = 0; i < VALUES; i++) ((volatile float*)data)[i * run + threadIdx.x] = values[VALUES - 1 - i];
}

struct Slice { unsigned long long words[6]; };

template <int VALUES, int STATIC_FLOATS> __global__ void free_form(float* data, int run) {
    hold<VALUES, STATIC_FLOATS>(data, run);
}

template <int VALUES, int STATIC_FLOATS, int BOUND> __global__ void __launch_bounds__(BOUND) bounded(float* data, int run) {
    hold<VALUES, STATIC_FLOATS>(data, run);
}

template <int VALUES, int STATIC_FLOATS> __global__ void sliceable(float* data, int run, Slice) {
    hold<VALUES, STATIC_FLOATS>(data, run);
}

template <int BLOCKS> __global__ void __cluster_dims__(BLOCKS, 1, 1) clustered(float* data, int run) {
    hold<4, 0>(data, run);
}
