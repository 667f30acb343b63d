#define WARPFIT_TWIN_AXIS(name, axis)                                   \
    __device__ __forceinline__ static unsigned name##_##axis() {        \
        unsigned value;                                                 \
        asm("mov.u32 %0, %%" #name "." #axis ";" : "=r"(value));        \
        return value;                                                   \
    }
#define WARPFIT_TWIN_VECTOR(type, name)                                 \
    WARPFIT_TWIN_AXIS(name, x)                                          \
    WARPFIT_TWIN_AXIS(name, y)                                          \
    WARPFIT_TWIN_AXIS(name, z)                                          \
    __device__ __forceinline__ static type name() { return make_uint3(name##_x(), name##_y(), name##_z()); }
struct warpfit_twin_read {
    WARPFIT_TWIN_VECTOR(uint3, ctaid)
    WARPFIT_TWIN_VECTOR(dim3, nctaid)
    WARPFIT_TWIN_VECTOR(dim3, clusterid)
    WARPFIT_TWIN_VECTOR(dim3, nclusterid)
    // Leaves the condition in the PTX, where a bound on the index can be seen. ptxas drops it.
    __device__ __forceinline__ static void assumes(bool condition) {
        asm volatile("{ .reg .b32 warpfit_assumed; mov.b32 warpfit_assumed, %0; }" ::"r"((unsigned)condition));
    }
};
#undef WARPFIT_TWIN_VECTOR
#undef WARPFIT_TWIN_AXIS

// These can only be expressions. As plain calls they would turn a member `dim3 gridDim;` into a
// method, and silently change the layout of its struct.
#define blockIdx warpfit_twin_read().ctaid()
#define gridDim warpfit_twin_read().nctaid()

#define __builtin_assume(...) (warpfit_twin_read::assumes(__VA_ARGS__), __builtin_assume(__VA_ARGS__))
#define __assume __builtin_assume

#define __clusterIdx warpfit_twin_read().clusterid
#define __clusterGridDimInClusters warpfit_twin_read().nclusterid
#define __nvvm_read_ptx_sreg_ctaid_x warpfit_twin_read().ctaid_x
#define __nvvm_read_ptx_sreg_ctaid_y warpfit_twin_read().ctaid_y
#define __nvvm_read_ptx_sreg_ctaid_z warpfit_twin_read().ctaid_z
#define __nvvm_read_ptx_sreg_nctaid_x warpfit_twin_read().nctaid_x
#define __nvvm_read_ptx_sreg_nctaid_y warpfit_twin_read().nctaid_y
#define __nvvm_read_ptx_sreg_nctaid_z warpfit_twin_read().nctaid_z
