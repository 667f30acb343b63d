// Stride loops and their near misses. Each name starts with what must be read of the x axis.

#define KERNEL(name) extern "C" __global__ void name(int* out, const int* in, int n)
#define FIRST (blockIdx.x * blockDim.x + threadIdx.x)
#define ALL (gridDim.x * blockDim.x)
#define EACH for (int i = FIRST; i < n; i += ALL)

KERNEL(stride_unrolled) {
#pragma unroll 2
    EACH out[i] = in[i];
}

KERNEL(stride_by_warps) {
    for (int row = FIRST / 32; row < n; row += ALL / 32) out[row * 32 + threadIdx.x % 32] = row;
}

KERNEL(stride_with_first_block) {
    if (blockIdx.x == 0 && threadIdx.x == 0) out[n] = n;
    EACH out[i] = in[i];
}

KERNEL(stride_by_fours) {
    int sum = 0;
    for (int i = FIRST * 4; i < n; i += ALL * 4)
        for (int part = 0; part < 4; part++)
            if (i + part < n) sum += in[i + part];
    atomicAdd(out, sum);
}

KERNEL(stride_sum_in_a_tree) {
    __shared__ int tree[1024];
    int sum = 0;
    EACH sum += in[i];
    tree[threadIdx.x] = sum;
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) tree[threadIdx.x] += tree[threadIdx.x + half];
    }
    if (threadIdx.x == 0) atomicAdd(out, tree[0]);
}

KERNEL(stride_histogram) {
    __shared__ int bins[16];
    if (threadIdx.x < 16) bins[threadIdx.x] = 0;
    __syncthreads();
    EACH atomicAdd(&bins[in[i] & 15], 1);
    __syncthreads();
    if (threadIdx.x < 16) atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

KERNEL(stride_through_shared_memory) {
    __shared__ int row[1024];
    for (int r = blockIdx.x; r < n; r += gridDim.x) {
        row[threadIdx.x] = in[r * blockDim.x + threadIdx.x];
        __syncthreads();
        out[r * blockDim.x + threadIdx.x] = row[blockDim.x - 1 - threadIdx.x];
        __syncthreads();
    }
}

KERNEL(stride_over_three_axes) {
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    for (int i = block * blockDim.x + threadIdx.x; i < n; i += gridDim.y * gridDim.z * ALL) out[i] = i;
}

KERNEL(unknown_without_the_last_barrier) {
    __shared__ int row[1024];
    for (int r = blockIdx.x; r < n; r += gridDim.x) {
        row[threadIdx.x] = in[r * blockDim.x + threadIdx.x];
        __syncthreads();
        out[r * blockDim.x + threadIdx.x] = row[blockDim.x - 1 - threadIdx.x];
    }
}

KERNEL(unknown_partial_sums) {
    int sum = 0;
    EACH sum += in[i];
    out[FIRST] = sum;
}

KERNEL(unknown_squared_sum) {
    int sum = 0;
    EACH sum += in[i];
    atomicAdd(out, sum * sum);
}

KERNEL(unknown_with_a_break) {
    EACH {
        if (in[i] == 0) break;
        out[i] = 1;
    }
}

KERNEL(unknown_chunks_by_the_grid) {
    int each = (n + gridDim.x - 1) / gridDim.x;
#pragma unroll 1
    for (int i = blockIdx.x * each; i < min(n, (blockIdx.x + 1) * each); i++) out[i] = in[i];
}

extern "C" __global__ void unknown_step_from_the_host(int* out, int n, int step) {
#pragma unroll 1
    for (int i = FIRST; i < n; i += step) out[i] = i;
}

KERNEL(direct_constant_step) {
#pragma unroll 1
    for (int i = blockIdx.x; i < n; i += 132) out[i] = in[i];
}

KERNEL(unused_work_queue) {
    for (int i = atomicAdd(out + n, 1); i < n; i = atomicAdd(out + n, 1)) out[i] = in[i];
}

KERNEL(unknown_widened_sum) {
    unsigned sum = 0;
#pragma unroll 1
    EACH sum += in[i];
    atomicAdd((unsigned long long*)out, sum);
}
