// Kernels with one row of `columns` floats for each grid.y, written with no thought of slices.

// 256 threads take 1,024 floats.
extern "C" __global__ void axpy4(float4* y, const float4* x, int columns) {
    const size_t i = (size_t)blockIdx.y * (columns / 4) + blockIdx.x * blockDim.x + threadIdx.x;
    const float4 a = x[i], b = y[i];
    y[i] = make_float4(2 * a.x + b.x, 2 * a.y + b.y, 2 * a.z + b.z, 2 * a.w + b.w);
}

// So little work a thread that the index arithmetic shows.
extern "C" __global__ void axpy(float* y, const float* x, int columns) {
    const size_t i = (size_t)blockIdx.y * columns + blockIdx.x * blockDim.x + threadIdx.x;
    y[i] += 2 * x[i];
}

__device__ __noinline__ size_t row_start(int columns) { return (size_t)blockIdx.y * columns; }

// One block a row, with barriers and a helper that reads the index.
extern "C" __global__ void unit_rows(float* y, const float* x, int columns) {
    __shared__ float partial[256];
    const size_t start = row_start(columns);
    float sum = 0;
    for (int i = threadIdx.x; i < columns; i += 256) sum += x[start + i] * x[start + i];
    partial[threadIdx.x] = sum;
    for (int half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    __syncthreads();
    const float scale = rsqrtf(partial[0] + 1e-6f);
    for (int i = threadIdx.x; i < columns; i += 256) y[start + i] = x[start + i] * scale;
}
