// Each `narrow_` kernel keeps 16 bits of the index on y or z by another way. No `wide_` kernel does.
typedef unsigned int u32;
typedef unsigned short Row;
#define TILE_ROW (blockIdx.y + 1)
#define KERNEL(name) extern "C" __global__ void name

struct Place { u32 row, column; };
struct Small { unsigned short tile; };

__device__ __noinline__ void mark(u32* out, unsigned short row) { out[row] = 1; }
__device__ __noinline__ u32 own_row() { return blockIdx.z; }
__device__ __noinline__ unsigned short own_short_row() { return blockIdx.z; }
__device__ __noinline__ void mark_place(u32* out, Place place) { out[(Row)place.row] = 1; }
__device__ __noinline__ short fetch(const short* in, u32 at) { return in[at]; }

KERNEL(narrow_copy)(u32* out) { const u32 row = blockIdx.y, next = row + 1; short low = next; out[low] = 1; }
KERNEL(narrow_later)(u32* out, int n) { unsigned short a = 0, row; row = blockIdx.y / n; out[row + a] = 1; }
KERNEL(narrow_alias)(u32* out) { Row row = TILE_ROW; out[row] = 1; }
KERNEL(narrow_argument)(u32* out) { mark(out, blockIdx.y); }
KERNEL(narrow_result)(u32* out) { out[static_cast<unsigned short>(own_row())] = 1; }
KERNEL(narrow_return)(u32* out) { out[own_short_row()] = 1; }
KERNEL(narrow_mask)(u32* out) { u32 row = blockIdx.y; out[row & 0xFFFF] = 1; }
KERNEL(narrow_vector)(u32* out) { dim3 grid = gridDim; unsigned short rows = grid.y; out[rows] = 1; }
KERNEL(narrow_member)(u32* out) { Place place; place.row = blockIdx.y; place.column = 0; mark_place(out, place); }
KERNEL(narrow_field)(u32* out) { Small small; small.tile = blockIdx.y; out[small.tile] = 1; }
KERNEL(narrow_assumed)(u32* out) { u32 row = blockIdx.y; __builtin_assume(row < 65536); out[row] = 1; }
KERNEL(narrow_shared)(u32* out) {
    __shared__ unsigned short row;
    if (threadIdx.x == 0) row = blockIdx.y;
    __syncthreads();
    out[row] = 1;
}

KERNEL(wide_x)(u32* out) { unsigned short column = blockIdx.x; out[blockIdx.y * 65536 + column] = 1; }
KERNEL(wide_lane)(u32* out) { u32 row = blockIdx.y; short lane = row & 31; out[row] = out[lane]; }
KERNEL(wide_data)(short* out, const short* in) {
    u32 row = blockIdx.y;
    const short* own = in + row;
    short sum = *own + own[1] + fetch(in, row);
    out[row] = sum / 3;
}
KERNEL(wide_flag)(u32* out, u32 n) { short is_last = blockIdx.y == n; out[is_last] = 1; }
