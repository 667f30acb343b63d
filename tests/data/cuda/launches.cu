// No thread writes while `x` is zero, so the GPU keeps up with the host. Each index is an `int` that
// depends on the grid and on `n`.
extern "C" __global__ void direct(float* y, const float* x, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n && x[0] != 0) y[i] = 1;
}

extern "C" __global__ void strided(float* y, const float* x, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        if (x[0] != 0) y[i] = 1;
}

extern "C" __global__ void rows(float* y, const float* x, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        if (x[0] != 0) y[blockIdx.x * n + i] = 1;
}
