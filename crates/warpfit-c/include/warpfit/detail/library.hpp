// The launcher's half in libwarpfit.a, which knows no vendor: it is given the header's functions to call.
// It is compiled once, so that each file that launches compiles little. Include <warpfit/launch.hpp>, not this.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "../planner.h"

// Each shared library may link a runtime of its own, and so must keep its own copy of such a function.
#define WARPFIT_HIDDEN __attribute__((visibility("hidden")))

namespace warpfit {

// Where a launch was asked for. A wrapper takes `Site site = Site::here()`, and passes it on.
struct Site {
    const char* file;
    int line;

    static constexpr Site here(const char* in_file = __builtin_FILE(), int at_line = __builtin_LINE()) {
        return {in_file, at_line};
    }
};

namespace detail {

// What the runtime says of a device. `raw` points into the rest.
struct Reported {
    warpfit_device raw;
    char name[256];
    char arch[256];
};

// One launch. `cluster` is null if there is none.
struct RawLaunch {
    const uint64_t *grid, *block, *cluster;
    uint64_t smem;
    void* stream;
    bool cooperative;
};

// An int that these return is zero, or the runtime's error.
struct Runtime {
    int (*launch)(const void* kernel, const RawLaunch&, void** params);
    int (*query_device)(int ordinal, Reported&);
    // `opted_in` is the dynamic shared memory that the kernel can have as it is.
    int (*query_kernel)(const void* kernel, warpfit_facts&, uint64_t& opted_in);
    // Null where the runtime is too old to say.
    const char* (*query_symbol)(const void* kernel, const Reported&);
    int (*query_resident)(const void* kernel, const RawLaunch&, uint64_t& blocks_per_sm, uint64_t& clusters);
    // Null where there is no opt-in.
    int (*set_opt_in)(const void* kernel, uint64_t bytes);
    // Whether a cooperative launch would be left out of the graph that is being captured.
    bool (*misses_cooperative_capture)(void* stream);
    // Sets it to "invalid argument", or clears it.
    void (*set_last_error)(bool is_set);
    const char* (*describe)(int error);
};

// The current GPU, unless `error` says why there is none.
struct Here {
    const Runtime* runtime;
    int ordinal, error;
};

// A kernel's host address, with what its type says.
struct Symbol {
    const void* address;
    uint32_t param_bytes;
    bool takes_slice;
};

// The words of a status, which its copies share. Most launches have none.
struct Words {
    warpfit_report* report;
    char* text;  // it takes the place of the report's
    unsigned owners;
};

struct State {
    Site site{"", 0};
    Words* words = nullptr;
    uint64_t unchecked = 0, launched = 0;
    int verdict = WARPFIT_FITS, runtime_error = 0;
    bool ok = true, set_last_error = false;
};

// All that a plan depends on besides its request.
struct Subject {
    uint64_t serial;  // of a kernel under its contracts; zero if it has none
    uint64_t place;   // the GPU, and the generation of the cache
};

struct Planned {
    warpfit_outcome outcome;
    Subject subject;
};

// The stream and the arguments. After those of a declared kernel there is room for a pointer to its slice.
struct Call {
    void* stream;
    void** params;
    size_t count;
};

struct RawShape {
    uint64_t grid[3], block[3], smem;
};

// A function of the caller's, and one of the header's that knows its type.
struct Callback {
    void (*function)();
    bool (*call)(void (*function)(), warpfit_request& request);
};

struct Declaration;

WARPFIT_HIDDEN void release(Words*) noexcept;
[[noreturn]] WARPFIT_HIDDEN void abort_with(const char* message) noexcept;
WARPFIT_HIDDEN void forget_kernels() noexcept;

// Whether the launch is within one that passed in this thread. Then the caller makes it.
WARPFIT_HIDDEN bool has_passed(const void* kernel, int ordinal, const RawShape&, uint64_t& unchecked) noexcept;
// The runtime gave `error` for such a launch.
WARPFIT_HIDDEN void recover(Here, Symbol, const RawLaunch&, void** params, int error, State&);
WARPFIT_HIDDEN void launch_shape(Here, Symbol, const RawShape&, bool cooperative, const Call&, State&);
WARPFIT_HIDDEN void launch_request(Here, Symbol, const warpfit_request&, const Call&, State&);
WARPFIT_HIDDEN void configure(Here, Symbol, const warpfit_contract&, const warpfit_request&, RawShape&, State&);

WARPFIT_HIDDEN Declaration* declare(Symbol, const warpfit_contract&);
WARPFIT_HIDDEN Declaration* copy(const Declaration&);
WARPFIT_HIDDEN void release(Declaration*) noexcept;
// Each of these returns a changed copy.
WARPFIT_HIDDEN Declaration* with_variants(const Declaration&, const Declaration& next);
WARPFIT_HIDDEN Declaration* with_name(const Declaration&, const char* name);
WARPFIT_HIDDEN Declaration* with_adapter(const Declaration&, Callback);
WARPFIT_HIDDEN Declaration* with_need(const Declaration&, const char* need, Callback);
WARPFIT_HIDDEN Declaration* with_target(const Declaration&, const char* device);
WARPFIT_HIDDEN Declaration* with_limit(const Declaration&, const char* limit, uint64_t value);

// If the plan is one plain launch that needs nothing first, these two return its kernel, and the caller
// makes it: each frame between the caller and the runtime costs about a percent. Else the address is null.
WARPFIT_HIDDEN Symbol recall_plain(const Declaration&, int ordinal, const warpfit_request&, Planned&, State&) noexcept;
WARPFIT_HIDDEN Symbol plain_kernel(const Declaration&, int ordinal, const Planned&) noexcept;

WARPFIT_HIDDEN void plan(Here, const Declaration&, const warpfit_request&, bool in_words, Planned&, State&);
WARPFIT_HIDDEN void plan_and_launch(Here, const Declaration&, const warpfit_request&, const Call&, Planned&, State&);
WARPFIT_HIDDEN void launch_plan(Here, const Declaration&, const Planned&, const Call&, State&);

}  // namespace detail
}  // namespace warpfit
