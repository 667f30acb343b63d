// Hands launches to the runtime.
#pragma once

#include "cache.hpp"

namespace warpfit::detail {

// The program may have lowered the opt-in itself, or reset the GPU.
[[gnu::cold, gnu::noinline]] inline bool retry_or_fail(const Runtime& runtime, Function& function,
                                                       const RawLaunch& launch, void** params, int error,
                                                       State& status) {
    warpfit_facts facts{};
    uint64_t opted_in = 0;
    const void* kernel = function.symbol.address;
    if (runtime.set_opt_in != nullptr && runtime.query_kernel(kernel, facts, opted_in) == 0 && opted_in < launch.smem) {
        runtime.set_last_error(false);
        error = opt_in(function);
        if (error == 0) error = runtime.launch(kernel, launch, params);
        if (error == 0) return true;
    }
    char step[80] = "the launch";
    if (status.launched != 0) {
        snprintf(step, sizeof step, "part of the work is done: after %llu slices, the next",
                 static_cast<unsigned long long>(status.launched));
    }
    return fail(status, function.name, step, runtime, error);
}

inline bool make_opt_in(Function& function, uint64_t smem, State& status) {
    const int error = prepare(function, smem);
    return error == 0 || fail(status, function.name, "the shared-memory opt-in", *function.gpu->runtime, error);
}

// The kernel, if `outcome` is one plain launch that needs nothing first. Else the address is null.
inline Symbol plain_symbol(const Function& function, const warpfit_outcome& outcome) {
    const bool is_plain = outcome.launch_count == 1 && (outcome.flags & WARPFIT_COOPERATIVE) == 0 &&
                          outcome.cluster[0] == 0 &&
                          outcome.smem <= __atomic_load_n(&function.opted_in, __ATOMIC_ACQUIRE);
    return is_plain ? function.symbol : Symbol{};
}

// Makes every launch of `outcome`. With `adds_slice`, each gets its slice after the call's arguments.
inline bool execute(const Runtime& runtime, Function& function, const warpfit_outcome& outcome, const Call& call,
                    bool adds_slice, State& status) {
    if (outcome.launch_count == 0) return true;
    const bool cooperative = (outcome.flags & WARPFIT_COOPERATIVE) != 0;
    if (cooperative && runtime.misses_cooperative_capture(call.stream)) {
        return fail(status, function.name, "this runtime cannot capture a cooperative launch in a graph");
    }
    if (!make_opt_in(function, outcome.smem, status)) return false;
    // A warpfit::Slice: the offset, then the whole grid.
    uint64_t grid[3], slice[6];
    if (adds_slice && function.symbol.takes_slice) {
        memset(slice, 0, sizeof outcome.grid);
        memcpy(slice + 3, outcome.grid, sizeof outcome.grid);
        call.params[call.count] = slice;
    }
    const uint64_t* cluster = outcome.cluster[0] != 0 ? outcome.cluster : nullptr;
    RawLaunch launch{outcome.slice_grid, outcome.block, cluster, outcome.smem, call.stream, cooperative};
    for (; status.launched < outcome.launch_count; ++status.launched) {
        if (status.launched != 0) {
            if (warpfit_slice(&outcome, status.launched, grid, slice) != 0)
                return fail(status, function.name, "the plan is damaged");
            launch.grid = grid;
        }
        const int error = runtime.launch(function.symbol.address, launch, call.params);
        if (error != 0 && !retry_or_fail(runtime, function, launch, call.params, error, status)) return false;
    }
    return true;
}

}  // namespace warpfit::detail
