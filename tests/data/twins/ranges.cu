// Kernels that come out wrong if their compiler assumes the hardware's index ranges.
typedef unsigned long long u64;

// One thread a block, a word of `out` for each y.
extern "C" __global__ void guard(u64* out) {
    if (blockIdx.y < 100000) out[blockIdx.y] = 1;
}
extern "C" __global__ void divide(u64* out) { out[blockIdx.y] = blockIdx.y / 12; }
extern "C" __global__ void shift(u64* out) { out[blockIdx.y] = (u64)blockIdx.y * 32768; }

// Any number of blocks on x. Each run of 2^20 has a word of `out`, where its first and its last add themselves up.
extern "C" __global__ void long_x(u64* out) {
    const unsigned within = blockIdx.x % (1 << 20);
    if (threadIdx.x == 0 && (within == 0 || within == (1 << 20) - 1 || blockIdx.x == gridDim.x - 1)) {
        atomicAdd(out + (blockIdx.x >> 20), (u64)blockIdx.x + ((int)blockIdx.x < 0));
    }
}
