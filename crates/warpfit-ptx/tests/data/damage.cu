// damage.ptx is NVRTC 13.0's output for compute_80 with -lineinfo, and damage-debug.ptx with -G.
// Comments, blank lines and the debugger's sections are left out.

struct Shape { int rows; unsigned short columns; long long pitch; };

__device__ __noinline__ int offset(int row, int pitch) { return row * pitch; }

extern "C" __global__ void k(int* out, const int* in, int n, int columns) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    out[offset(i % columns, n / columns) + i / columns] = in[min(i + 1, n - 1)];
}

extern "C" __global__ void sum(unsigned* out, const unsigned* in, size_t n) {
  __shared__ unsigned parts[32];
  unsigned total = 0;
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) total += in[i];
  for (int step = 16; step > 0; step >>= 1) total += __shfl_down_sync(~0u, total, step);
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = total;
  __syncthreads();
  if (threadIdx.x < blockDim.x / 32) atomicAdd(out, parts[threadIdx.x]);
}

extern "C" __global__ void gather(float4* out, const float4* in, const int* keys, Shape shape) {
  int row = blockIdx.y * gridDim.x + blockIdx.x;
  if (row >= shape.rows || !__ballot_sync(~0u, keys[row] >= 0)) return;
  for (int column = threadIdx.x; column < shape.columns; column += blockDim.x)
    out[row * shape.columns + column] = in[keys[row] * shape.pitch + column];
}
