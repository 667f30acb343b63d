// Kernels whose launches are judged by their code.
typedef unsigned long long u64;

extern "C" __global__ void mark_rows(char* out, int pitch) {
    out[(int)blockIdx.x * pitch] = 1;
}

extern "C" __global__ void mark_rows_wide(char* out, int pitch) {
    out[(long long)blockIdx.x * pitch] = 1;
}

extern "C" __global__ void mark_wanted_rows(char* out, int pitch, const char* wanted) {
    if (wanted[blockIdx.x]) out[(int)blockIdx.x * pitch] = 1;
}

extern "C" __global__ void count_strided(char* out, u64 rows) {
    for (u64 row = blockIdx.y; row < rows; row += gridDim.y) out[row] += 1;
}

extern "C" __global__ void count_direct(char* out, u64 rows) {
    if (blockIdx.y < rows) out[blockIdx.y] += 1;
}

extern "C" __global__ void mark_cells(char* out, u64 cells) {
    u64 at = ((u64)blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
    if (at < cells) out[at] = 1;
}
