// app.cu after the three repairs of docs/porting.md.
#include <algorithm>
#include <cstdio>

__global__ void scale_rows(float* p, int cols) {
  p[(size_t)blockIdx.y * cols + blockIdx.x * blockDim.x + threadIdx.x] *= 2;
}

template <int TILE> __global__ void __launch_bounds__(256) staged_copy(float* p) {
  extern __shared__ float d[];
  __shared__ float s[TILE];
  s[threadIdx.x % TILE] = p[threadIdx.x];
  d[threadIdx.x] = 1;
  __syncthreads();
  p[threadIdx.x] = s[(threadIdx.x + 1) % TILE] + d[0];
}

__global__ void touch_rows(float* p, long rows) {
  long step = (long)gridDim.x * blockDim.y;
  for (long r = (long)blockIdx.x * blockDim.y + threadIdx.y; r < rows; r += step)
    if (r % 1000003 == 0 && threadIdx.x == 0) p[0] += 1;
}

__global__ void paired(float* p) {
  if (threadIdx.x == 0 && blockIdx.x == 0) p[1] = 1;
}

int main() {
  float* p;
  cudaMalloc(&p, 60000ull * 512 * 4);
  cudaMemset(p, 0, 60000ull * 512 * 4);
  scale_rows<<<dim3(2, 60000), 256>>>(p, 512);
  cudaFuncSetAttribute(staged_copy<512>, cudaFuncAttributeMaxDynamicSharedMemorySize, 49152);
  staged_copy<512><<<132, 256, 49152>>>(p);
  staged_copy<256><<<132, 128, 32768>>>(p);
  long rows = 150000000;
  touch_rows<<<std::min((rows + 31) / 32, 65536l), dim3(32, 32)>>>(p, rows);
  paired<<<264, 128>>>(p);
  printf("%s\n", cudaGetErrorString(cudaDeviceSynchronize()));
}
