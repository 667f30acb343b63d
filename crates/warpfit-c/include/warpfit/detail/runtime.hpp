// All that differs between CUDA and HIP. Include <warpfit/launch.hpp>, not this.
//
// The vendor's prefix is pasted onto each name, so that hipify finds nothing to rewrite.
#pragma once

#if defined(__HIP__) || defined(__HIP_PLATFORM_AMD__)
#include <hip/hip_runtime.h>
#define WARPFIT_ON_HIP 1
#define WARPFIT_RUNTIME(name) hip##name
#else
#include <cuda_runtime.h>
#define WARPFIT_ON_HIP 0
#define WARPFIT_RUNTIME(name) cuda##name
#endif

#define WARPFIT_LOCAL WARPFIT_HIDDEN inline

// These kinds of build call different functions by one name, or have other warps, and so cannot share ours.
#if defined(WARPFIT_CUDA_ON_AMD) && defined(HIP_API_PER_THREAD_DEFAULT_STREAM)
#define WARPFIT_BUILD per_thread_stream_halves
#elif defined(WARPFIT_CUDA_ON_AMD)
#define WARPFIT_BUILD legacy_stream_halves
#elif defined(CUDA_API_PER_THREAD_DEFAULT_STREAM) || defined(HIP_API_PER_THREAD_DEFAULT_STREAM)
#define WARPFIT_BUILD per_thread_stream
#else
#define WARPFIT_BUILD legacy_stream
#endif

namespace warpfit::detail {

using RawStream = WARPFIT_RUNTIME(Stream_t);
using RawError = WARPFIT_RUNTIME(Error_t);
constexpr RawError SUCCESS = WARPFIT_RUNTIME(Success);

// For a size that has passed the rules. x and y are written at once, since they are read at once, and a
// processor stalls on a read that spans two writes.
inline dim3 narrow(const uint64_t* size) {
    dim3 narrowed(0, 0, static_cast<unsigned>(size[2]));
    const uint64_t x_and_y = size[0] | size[1] << 32;
    __builtin_memcpy(static_cast<void*>(&narrowed), &x_and_y, sizeof x_and_y);
    return narrowed;
}

inline uint64_t count(int reported) { return static_cast<unsigned>(reported); }

WARPFIT_LOCAL int query_device(int ordinal, Reported& reported) {
#if WARPFIT_ON_HIP
    WARPFIT_RUNTIME(DeviceProp_t) given{};
#else
    WARPFIT_RUNTIME(DeviceProp) given{};
#endif
    int driver = 0;
    if (const RawError error = WARPFIT_RUNTIME(GetDeviceProperties)(&given, ordinal)) return error;
    if (const RawError error = WARPFIT_RUNTIME(DriverGetVersion)(&driver)) return error;
    warpfit_device& raw = reported.raw;
    snprintf(reported.name, sizeof reported.name, "%.255s", given.name);
#if WARPFIT_ON_HIP
    snprintf(reported.arch, sizeof reported.arch, "%.255s", given.gcnArchName);
#else
    snprintf(reported.arch, sizeof reported.arch, "sm_%d%d", given.major, given.minor);
    raw.smem_per_block_opt_in = given.sharedMemPerBlockOptin;
    raw.reserved_smem_per_block = given.reservedSharedMemPerBlock;
    raw.smem_per_sm = given.sharedMemPerMultiprocessor;
    raw.max_blocks_per_sm = count(given.maxBlocksPerMultiProcessor);
    raw.registers_per_sm = count(given.regsPerMultiprocessor);
    raw.clusters = count(given.clusterLaunch);
#endif
    raw.size = sizeof raw;
    raw.name = reported.name;
    raw.arch = reported.arch;
    raw.lanes = count(given.warpSize);
    raw.max_threads_per_block = count(given.maxThreadsPerBlock);
    for (int axis = 0; axis < 3; ++axis) {
        raw.max_block[axis] = count(given.maxThreadsDim[axis]);
        raw.max_grid[axis] = count(given.maxGridSize[axis]);
    }
    raw.smem_per_block = given.sharedMemPerBlock;
    raw.sm_count = count(given.multiProcessorCount);
    raw.max_threads_per_sm = count(given.maxThreadsPerMultiProcessor);
    raw.cooperative = count(given.cooperativeLaunch);
    raw.driver_version = count(driver);
    return SUCCESS;
}

WARPFIT_LOCAL int query_kernel(const void* kernel, warpfit_facts& facts, uint64_t& opted_in) {
    WARPFIT_RUNTIME(FuncAttributes) given{};
    if (const RawError error = WARPFIT_RUNTIME(FuncGetAttributes)(&given, kernel)) return error;
    facts.stated |= WARPFIT_REGISTERS | WARPFIT_STATIC_SMEM | WARPFIT_MAX_THREADS | WARPFIT_STACK_BYTES;
    facts.registers = count(given.numRegs);
    facts.static_smem = given.sharedSizeBytes;
    facts.stack_bytes = given.localSizeBytes;
    facts.max_threads = count(given.maxThreadsPerBlock);
#if WARPFIT_ON_HIP
    opted_in = UINT64_MAX;
#else
    opted_in = count(given.maxDynamicSharedSizeBytes);
    facts.required_cluster[0] = count(given.requiredClusterWidth);
    facts.required_cluster[1] = count(given.requiredClusterHeight);
    facts.required_cluster[2] = count(given.requiredClusterDepth);
    if (given.requiredClusterWidth != 0) facts.stated |= WARPFIT_REQUIRED_CLUSTER;
    facts.large_clusters = count(given.nonPortableClusterSizeAllowed);
#endif
    return SUCCESS;
}

WARPFIT_LOCAL const char* query_symbol([[maybe_unused]] const void* kernel, [[maybe_unused]] const Reported& device) {
    const char* symbol = nullptr;
#if WARPFIT_ON_HIP
    symbol = WARPFIT_RUNTIME(KernelNameRefByPtr)(kernel, nullptr);
#elif CUDART_VERSION >= 12030
    // An older driver would leave an error behind.
    if (device.raw.driver_version >= 12030) static_cast<void>(WARPFIT_RUNTIME(FuncGetName)(&symbol, kernel));
#endif
    return symbol;
}

WARPFIT_LOCAL int set_opt_in(const void* kernel, uint64_t bytes) {
    return WARPFIT_RUNTIME(FuncSetAttribute)(kernel, WARPFIT_RUNTIME(FuncAttributeMaxDynamicSharedMemorySize),
                                             static_cast<int>(bytes));
}

#if !WARPFIT_ON_HIP
struct ClusterLaunch {
    WARPFIT_RUNTIME(LaunchAttribute) attributes[2] {};
    WARPFIT_RUNTIME(LaunchConfig_t) config {};

    explicit ClusterLaunch(const RawLaunch& launch) {
        const dim3 cluster = narrow(launch.cluster);
        attributes[0].id = WARPFIT_RUNTIME(LaunchAttributeClusterDimension);
        attributes[0].val.clusterDim.x = cluster.x;
        attributes[0].val.clusterDim.y = cluster.y;
        attributes[0].val.clusterDim.z = cluster.z;
        attributes[1].id = WARPFIT_RUNTIME(LaunchAttributeCooperative);
        attributes[1].val.cooperative = 1;
        const auto stream = static_cast<RawStream>(launch.stream);
        config = {narrow(launch.grid), narrow(launch.block),        launch.smem, stream,
                  attributes,          launch.cooperative ? 2U : 1U};
    }
};
#endif

WARPFIT_LOCAL int query_resident(const void* kernel, const RawLaunch& launch, uint64_t& blocks_per_sm,
                                 [[maybe_unused]] uint64_t& clusters) {
    int answer = 0;
    const auto threads = static_cast<int>(launch.block[0] * launch.block[1] * launch.block[2]);
    RawError error = WARPFIT_RUNTIME(OccupancyMaxActiveBlocksPerMultiprocessor)(&answer, kernel, threads, launch.smem);
    blocks_per_sm = count(answer);
#if !WARPFIT_ON_HIP
    if (error == SUCCESS && launch.cluster != nullptr) {
        const ClusterLaunch one(launch);
        error = WARPFIT_RUNTIME(OccupancyMaxActiveClusters)(&answer, kernel, &one.config);
        clusters = count(answer);
    }
#endif
    return error;
}

WARPFIT_LOCAL bool misses_cooperative_capture([[maybe_unused]] void* stream) {
#if WARPFIT_ON_HIP
    // HIP 6.3 runs it at once. 7.15 is the first version that we know to capture it.
    int version = 0;
    if (WARPFIT_RUNTIME(RuntimeGetVersion)(&version) == SUCCESS && version >= 71500000) return false;
    auto capture = WARPFIT_RUNTIME(StreamCaptureStatusNone);
    static_cast<void>(WARPFIT_RUNTIME(StreamIsCapturing)(static_cast<RawStream>(stream), &capture));
    return capture != WARPFIT_RUNTIME(StreamCaptureStatusNone);
#else
    return false;
#endif
}

WARPFIT_LOCAL void set_last_error(bool is_set) {
    static_cast<void>(is_set ? WARPFIT_RUNTIME(GetDevice)(nullptr) : WARPFIT_RUNTIME(GetLastError)());
}

WARPFIT_LOCAL const char* describe(int error) { return WARPFIT_RUNTIME(GetErrorString)(static_cast<RawError>(error)); }

inline namespace WARPFIT_BUILD {

WARPFIT_LOCAL int any_launch(const void* kernel, const RawLaunch& launch, void** params) {
#if !WARPFIT_ON_HIP
    if (launch.cluster != nullptr) {
        const ClusterLaunch with(launch);
        return WARPFIT_RUNTIME(LaunchKernelExC)(&with.config, kernel, params);
    }
#endif
    const dim3 grid = narrow(launch.grid), block = narrow(launch.block);
    const auto smem = static_cast<unsigned>(launch.smem);
    const auto stream = static_cast<RawStream>(launch.stream);
    return launch.cooperative ? WARPFIT_RUNTIME(LaunchCooperativeKernel)(kernel, grid, block, params, smem, stream)
                              : WARPFIT_RUNTIME(LaunchKernel)(kernel, grid, block, params, smem, stream);
}

WARPFIT_LOCAL int query_facts(const void* kernel, warpfit_facts& facts, uint64_t& opted_in) {
#ifdef WARPFIT_CUDA_ON_AMD
    facts.logical_lanes = 32;
#endif
    return query_kernel(kernel, facts, opted_in);
}

WARPFIT_LOCAL Here here() {
    static constexpr Runtime RUNTIME = {any_launch,
                                        query_device,
                                        query_facts,
                                        query_symbol,
                                        query_resident,
                                        WARPFIT_ON_HIP ? nullptr : set_opt_in,
                                        misses_cooperative_capture,
                                        set_last_error,
                                        describe};
    int ordinal = -1;
    const int error = WARPFIT_RUNTIME(GetDevice)(&ordinal);
    return {&RUNTIME, ordinal, error};
}

}  // namespace WARPFIT_BUILD
}  // namespace warpfit::detail
