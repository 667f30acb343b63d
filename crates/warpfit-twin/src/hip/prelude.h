// The options define these for hiprtc's own header, which comes first.
#undef __builtin_amdgcn_workgroup_id_x
#undef __builtin_amdgcn_workgroup_id_y
#undef __builtin_amdgcn_workgroup_id_z

#define WARPFIT_TWIN_INLINE __device__ __attribute__((always_inline))

namespace warpfit_twin {

struct Slice {
    unsigned long long offset[3], grid[3];
};

// The compiler reports a call to one of these only if the kernel can reach it.
__host__ __device__ __attribute__((error("warpfit waits: a loop runs until memory changes"))) void polls();
__device__ __attribute__((error("warpfit waits: it synchronises the grid"))) void syncs();
__device__ __attribute__((error("warpfit unreachable: it reads the dispatch packet or the hidden arguments")))
const __attribute__((address_space(4))) void* packet();
__device__ __attribute__((error("warpfit unreachable: inline assembly names a register that holds it"))) void assembly();
__device__ __attribute__((error("warpfit unreachable: this hiprtc does not read it through its device library")))
void bypassed();
__device__ __attribute__((error("warpfit unreachable: it is given a pointer to a function of another module")))
void foreign();
__host__ __device__ __attribute__((error("warpfit narrows: a 16-bit type or an assumption"))) unsigned narrows();

template <typename T> struct Leads { static constexpr bool to_code = __is_function(T); };
template <typename T> struct Leads<T*> : Leads<__remove_cv(T)> {};

// Any function can find the hidden arguments, and the last explicit one lies just before them.
inline WARPFIT_TWIN_INLINE const __attribute__((address_space(4))) Slice* slice() {
    return (const __attribute__((address_space(4))) Slice*)__builtin_amdgcn_implicitarg_ptr() - 1;
}

inline WARPFIT_TWIN_INLINE unsigned block_index(unsigned axis) {
    if (axis == 0) return (unsigned)slice()->offset[0] + __builtin_amdgcn_workgroup_id_x();
    if (axis == 1) return (unsigned)slice()->offset[1] + __builtin_amdgcn_workgroup_id_y();
    return axis == 2 ? (unsigned)slice()->offset[2] + __builtin_amdgcn_workgroup_id_z() : 0;
}

inline WARPFIT_TWIN_INLINE unsigned block_count(unsigned axis) { return axis < 3 ? (unsigned)slice()->grid[axis] : 1; }

inline WARPFIT_TWIN_INLINE unsigned block_size(unsigned axis) {
    return axis == 0 ? (unsigned)blockDim.x : axis == 1 ? (unsigned)blockDim.y : axis == 2 ? (unsigned)blockDim.z : 1;
}

inline WARPFIT_TWIN_INLINE size_t thread_index(unsigned axis) {
    const unsigned thread = axis == 0 ? (unsigned)threadIdx.x : axis == 1 ? (unsigned)threadIdx.y : axis == 2 ? (unsigned)threadIdx.z : 0;
    return (size_t)block_index(axis) * block_size(axis) + thread;
}

inline WARPFIT_TWIN_INLINE size_t thread_count(unsigned axis) { return (size_t)block_count(axis) * block_size(axis); }

// The entry point: the kernel's own parameters, then the slice.
template <typename Pointer, Pointer kernel> struct Of;
template <typename... Arguments, void (*kernel)(Arguments...)> struct Of<void (*)(Arguments...), kernel> {
    static __global__ __launch_bounds__(WARPFIT_TWIN_MAX_THREADS) void run(Arguments... arguments, Slice) {
        // Folds away only if the definitions below really are what blockIdx and gridDim call.
        if (blockIdx.x != block_index(0) || blockIdx.y != block_index(1) || blockIdx.z != block_index(2) ||
            gridDim.x != block_count(0) || gridDim.y != block_count(1) || gridDim.z != block_count(2)) {
            bypassed();
        }
        if ((Leads<Arguments>::to_code || ...)) foreign();
        [[clang::always_inline]] kernel(arguments...);
    }
};
template <typename... Arguments, void (*kernel)(Arguments...) noexcept>
struct Of<void (*)(Arguments...) noexcept, kernel> : Of<void (*)(Arguments...), kernel> {};

}  // namespace warpfit_twin

// These take the place of the device library's, so they also reach hiprtc's built-in headers.
extern "C" {
WARPFIT_TWIN_INLINE size_t __ockl_get_group_id(unsigned axis) { return warpfit_twin::block_index(axis); }
WARPFIT_TWIN_INLINE size_t __ockl_get_num_groups(unsigned axis) { return warpfit_twin::block_count(axis); }
WARPFIT_TWIN_INLINE size_t __ockl_get_global_id(unsigned axis) { return warpfit_twin::thread_index(axis); }
WARPFIT_TWIN_INLINE size_t __ockl_get_global_size(unsigned axis) { return warpfit_twin::thread_count(axis); }
WARPFIT_TWIN_INLINE size_t __ockl_get_global_linear_id() {
    using namespace warpfit_twin;
    return (thread_index(2) * thread_count(1) + thread_index(1)) * thread_count(0) + thread_index(0);
}
WARPFIT_TWIN_INLINE void __ockl_grid_sync() { warpfit_twin::syncs(); }
WARPFIT_TWIN_INLINE void __ockl_multi_grid_sync() { warpfit_twin::syncs(); }
WARPFIT_TWIN_INLINE void __ockl_gws_barrier(unsigned, unsigned) { warpfit_twin::syncs(); }
WARPFIT_TWIN_INLINE unsigned __ockl_multi_grid_thread_rank() { return warpfit_twin::syncs(), 0; }
}

#define __builtin_amdgcn_workgroup_id_x() ::warpfit_twin::block_index(0)
#define __builtin_amdgcn_workgroup_id_y() ::warpfit_twin::block_index(1)
#define __builtin_amdgcn_workgroup_id_z() ::warpfit_twin::block_index(2)
#define __builtin_amdgcn_grid_size_x() static_cast<unsigned>(::warpfit_twin::thread_count(0))
#define __builtin_amdgcn_grid_size_y() static_cast<unsigned>(::warpfit_twin::thread_count(1))
#define __builtin_amdgcn_grid_size_z() static_cast<unsigned>(::warpfit_twin::thread_count(2))
#define __builtin_amdgcn_dispatch_ptr ::warpfit_twin::packet
#define __builtin_amdgcn_implicitarg_ptr ::warpfit_twin::packet
#define __builtin_amdgcn_kernarg_segment_ptr ::warpfit_twin::packet
#define __builtin_amdgcn_ds_gws_barrier(...) ::warpfit_twin::syncs()

// Every kernel becomes a device function, without the attributes that only a kernel may have.
#undef __global__
#define __global__ __device__
#undef __launch_bounds__
#define __launch_bounds__(...)
#define amdgpu_flat_work_group_size(...)
#define amdgpu_waves_per_eu(...)
#define amdgpu_num_sgpr(...)
#define amdgpu_num_vgpr(...)
#undef WARPFIT_TWIN_INLINE
