// Kernels that must have no twin, and one beside them that must.
typedef unsigned int u32;

extern "C" __global__ void harmless(u32* out) { out[blockIdx.x] = 1; }

extern "C" __global__ void volatile_barrier(u32* count) {
    volatile u32* arrived = count;
    if (threadIdx.x == 0) {
        atomicAdd(count, 1);
        while (*arrived < gridDim.x) {}
    }
    __syncthreads();
}

extern "C" __global__ void atomic_barrier(u32* count) {
    atomicAdd(count, 1);
    while (atomicAdd(count, 0) < gridDim.x * blockDim.x);
}

extern "C" __global__ void swap_barrier(u32* count) {
    const u32 goal = gridDim.x * blockDim.x;
    atomicAdd(count, 1);
    do {} while (atomicCAS(count, goal, goal) != goal);
}

extern "C" __global__ void fenced_flag(u32* flags) {
    flags[blockIdx.x] = 1;
    while (flags[blockIdx.x + 1] == 0) __threadfence();
}

__device__ __noinline__ u32 peek(u32* flag) { return atomicOr(flag, 0); }
extern "C" __global__ void look_back(u32* sums) {
    u32 before;
    for (;;) {
        before = peek(sums + blockIdx.x);
        if (before != 0) break;
    }
    atomicExch(sums + blockIdx.x + 1, before + 1);
}

extern "C" __global__ void one_thread_polls(u32* flag) {
    __shared__ u32 ready;
    ready = 0;
    while (true) {
        __syncthreads();
        if (threadIdx.x == 0 && *(volatile u32*)flag != 0) ready = 1;
        __syncthreads();
        if (ready) return;
    }
}

extern "C" __global__ void time_limit(u32* flag) {
    for (u32 tries = 0; tries < flag[2]; ++tries) {
        if (atomicMax(flag, 0) != 0) break;
        flag[1] = tries;
    }
}

extern "C" __global__ void adds_argument(u32* count, u32 zero) {
    atomicAdd(count, 1);
    while (atomicAdd(count, zero) < gridDim.y);
}

extern "C" __global__ void swaps_nothing(u32* count) {
    u32 old = 0;
    do { old = atomicCAS(count, old, old); } while (old < gridDim.y);
}

__device__ __noinline__ u32 spin(u32* count, u32 goal) {
    if (*(volatile u32*)count >= goal) return 0;
    return (count[1] = spin(count, goal)) + 1;
}
extern "C" __global__ void recursive_wait(u32* count) { spin(count, gridDim.y); }

extern "C" __global__ void assumes(u32* out) {
    __builtin_assume(blockIdx.y < 65536);
    if (blockIdx.y < 100000) out[blockIdx.y] = 1;
}

extern "C" __global__ void short_row(u32* out) {
    unsigned short row = blockIdx.y;
    out[row] = 1;
}

extern "C" __global__ void given_pointer(u32* out, u32 (*index)()) { out[index()] = 1; }

#ifdef __HIP__
extern "C" __global__ void grid_sync(u32*) { cooperative_groups::this_grid().sync(); }
extern "C" __global__ void packet(u32* out) { *out = ((const u32*)__builtin_amdgcn_dispatch_ptr())[3]; }
extern "C" __global__ void assembly(u32* out) { asm("s_mov_b32 %0, ttmp9" : "=s"(*out)); }
#else
__device__ __noinline__ u32 column() { return blockIdx.x; }
__device__ __noinline__ u32 row() { return blockIdx.y; }
__device__ u32 (*coordinates[])() = {column, row};
extern "C" __global__ void pointer(u32* out) { *out = coordinates[*out](); }

extern "C" __global__ void launch_number(unsigned long long* out) { asm("mov.u64 %0, %%gridid;" : "=l"(*out)); }
#endif
