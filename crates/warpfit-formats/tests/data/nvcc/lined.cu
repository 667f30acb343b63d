// Two kernels whose PTX and source lines are recovered from a cubin.
__device__ __forceinline__ int row_start(int pitch) {
    return blockIdx.x * pitch;
}

extern "C" __global__ void clear_rows(float* out, int pitch) {
    int start = row_start(pitch);
    out[start + (int)threadIdx.x] = 0;
}

extern "C" __global__ void count_set(const int* in, unsigned* out) {
    unsigned set = __ballot_sync(0xffffffff, in[threadIdx.x] > 0);
    out[threadIdx.x / 32] = __popc(set);
}
