// Kernels with known bounds, shared memory and register use. None is ever executed.
#define KERNEL(name, bound) \
  extern "C" __global__ __launch_bounds__(bound) void name(float *out, unsigned n)
// Register use is forced by naming the highest register in a clobber list.
#define REGS(name, bound, ...) \
  KERNEL(name, bound) { asm volatile("" ::: __VA_ARGS__); out[threadIdx.x] = n; }
#define LDS(name, bytes) KERNEL(name, 1024) { __shared__ char tile[bytes]; \
  tile[threadIdx.x] = n; __syncthreads(); out[threadIdx.x] = tile[n]; }

__device__ int answer = 42;

extern "C" __global__ void plain(float *out, unsigned n) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = n + answer;
}
KERNEL(bounds256, 256) { out[threadIdx.x] = n; }
LDS(lds4k, 4096) LDS(lds20k, 20480) LDS(lds32k, 32768) LDS(lds64k, 65536)
REGS(v64, 1024, "v63") REGS(v65, 1024, "v64") REGS(v72, 1024, "v71")
REGS(v73, 1024, "v72") REGS(v80, 1024, "v79") REGS(v81, 1024, "v80")
REGS(v96, 1024, "v95") REGS(v97, 1024, "v96") REGS(v128, 1024, "v127")
REGS(v129, 256, "v128") REGS(v168, 256, "v167") REGS(v169, 256, "v168")
REGS(v256, 256, "v255") REGS(s90, 1024, "s89") REGS(s100, 1024, "s99")
#ifdef __GFX9__
REGS(v64a64, 256, "v63", "a63") REGS(v256a256, 256, "v255", "a255")
#endif
