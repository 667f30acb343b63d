// Checked and planned kernel launches, for CUDA and HIP. C++17; link with libwarpfit.a.
//
//     warpfit::launch(scale, {blocks, 256, 0, stream}, data, n).throw_if_failed();
//
// Everything works on the current GPU, from any thread and under graph capture. A launch that fails
// sets the runtime's last error, as a plain one does. What is in `warpfit::detail` may change.
#pragma once

#include <stdio.h>
#include <string.h>

#include <new>  // for std::exception, at less cost than its own header
#include <type_traits>

#include "detail/library.hpp"
#include "detail/runtime.hpp"

#if defined(__CUDACC__) || defined(__HIP__)
#include "../warpfit.h"
#else
// A host compiler cannot read warpfit.h, and needs only these of it.
namespace warpfit {
enum Axis { X, Y, Z };
struct Slice {
    unsigned long long offset[3];
    unsigned long long grid[3];
};
}  // namespace warpfit
#endif

// Each needs those before it.
#include "detail/words.hpp"
#include "detail/status.hpp"
#include "detail/glue.hpp"

namespace warpfit {
inline namespace WARPFIT_BUILD {

// ---- Check ----

// Checks the launch, makes its shared-memory opt-in, and launches it. Nothing is repaired.
template <class... P>
[[nodiscard]] WARPFIT_LOCAL Status launch(void (*kernel)(P...), const Shape& shape, detail::As<P>... args) {
    void* params[] = {detail::address_of(args)..., nullptr};
    return detail::launch_checked(detail::symbol_of(kernel), shape, params);
}

// The same for a template or an overloaded name, if the arguments have exactly its parameters' types.
template <class... A>
[[nodiscard]] WARPFIT_LOCAL Status launch(detail::As<detail::Deduced<A...>> deduced, const Shape& shape, A... args) {
    void* params[] = {detail::address_of(args)..., nullptr};
    return detail::launch_checked(detail::symbol_of(deduced.kernel), shape, params);
}

// The same for a request, which can also state the items, a cluster and allowed rules.
template <class... P>
[[nodiscard]] WARPFIT_LOCAL Status launch(void (*kernel)(P...), const Request& request, const Stream& stream,
                                          detail::As<P>... args) {
    void* params[] = {detail::address_of(args)..., nullptr};
    Status status;
    detail::launch_request(detail::here(), detail::symbol_of(kernel), detail::Access::raw(request),
                           {detail::Access::stream(stream), params, 0},
                           detail::Access::at(detail::Access::site(stream), status));
    return status;
}

// The same for blocks that wait for each other.
template <class... P>
[[nodiscard]] WARPFIT_LOCAL Status launch_cooperative(void (*kernel)(P...), const Shape& shape, detail::As<P>... args) {
    void* params[] = {detail::address_of(args)..., nullptr};
    Status status;
    detail::launch_shape(detail::here(), detail::symbol_of(kernel), detail::Access::raw(shape), true,
                         {detail::Access::stream(shape), params, 0},
                         detail::Access::at(detail::Access::site(shape), status));
    return status;
}

// ---- Configure ----

// Plans one launch that the caller makes, and makes its opt-in. Slices and clusters are refused.
template <class... P>
[[nodiscard]] WARPFIT_LOCAL Config configure(void (*kernel)(P...), const Contract& contract, const Request& request,
                                             Site site = Site::here()) {
    Config config;
    detail::configure(detail::here(), detail::symbol_of(kernel), detail::Access::raw(contract),
                      detail::Access::raw(request), detail::Access::raw(config), detail::Access::at(site, config));
    return config;
}

// ---- Declare ----

// A kernel with its contract, and any variants in order of preference. P... are its parameters, without
// a trailing Slice: each launch gets its own. Threads and GPUs can share it, and it can be a global.
template <class... P> class DeclaredKernel {
  public:
    DeclaredKernel(const DeclaredKernel& other) : raw_(detail::copy(*other.raw_)) {}
    DeclaredKernel& operator=(DeclaredKernel other) noexcept {
        detail::Declaration* const old = raw_;
        raw_ = other.raw_;
        other.raw_ = old;
        return *this;
    }
    ~DeclaredKernel() { detail::release(raw_); }

    // Adds the variants of `next`, which run when none before them fits.
    [[nodiscard]] DeclaredKernel or_else(const DeclaredKernel& next) const {
        return detail::with_variants(*raw_, *next.raw_);
    }

    // Names the last variant, for messages.
    [[nodiscard]] DeclaredKernel named(const char* name) const { return detail::with_name(*raw_, name); }

    // Gives the last variant its own part of each request, such as its block or shared memory.
    // Plans are remembered, so the result must depend on the request alone.
    [[nodiscard]] DeclaredKernel adapt(Request (*adapted)(Request)) const {
        return detail::with_adapter(*raw_, {reinterpret_cast<void (*)()>(adapted), detail::call_adapter});
    }

    // Unless it `holds`, which must depend on the request alone, the last variant is passed over for want of `need`.
    [[nodiscard]] DeclaredKernel needs(const char* need, bool (*holds)(const Request&)) const {
        return detail::with_need(*raw_, need, {reinterpret_cast<void (*)()>(holds), detail::call_need});
    }

    // Also judges each request on another device, such as "mi300x".
    [[nodiscard]] DeclaredKernel also(const char* device) const { return detail::with_target(*raw_, device); }

    // Plans under a lower limit, such as ("max_grid.y", 3), so that repairs run on little data.
    [[nodiscard]] DeclaredKernel lowered(const char* limit, detail::Count value) const {
        return detail::with_limit(*raw_, limit, value.value);
    }

    // Plans the first variant that fits, and makes its launches.
    [[nodiscard]] __attribute__((always_inline)) WARPFIT_LOCAL Plan launch(const Request& request, const Stream& stream,
                                                                           P... args) const {
        void* params[] = {detail::address_of(args)..., nullptr};
        const detail::Here gpu = detail::here();
        const warpfit_request asked = Access::raw(request);
        Plan planned = Access::unset_plan();
        detail::Planned& raw = Access::raw(planned);
        detail::State& state = Access::at(Access::site(stream), planned);
        const detail::Symbol plain = detail::recall_plain(*raw_, gpu.ordinal, asked, raw, state);
        if (plain.address != nullptr) {
            detail::launch_plain(gpu, plain, raw.outcome, Access::stream(stream), params, sizeof...(P), state);
        } else {
            detail::plan_and_launch(gpu, *raw_, asked, {Access::stream(stream), params, sizeof...(P)}, raw, state);
        }
        return planned;
    }

    // The two halves of `launch`, for a buffer or an argument that is sized from the plan.
    [[nodiscard]] WARPFIT_LOCAL Plan plan(const Request& request, Site site = Site::here()) const {
        return planned_at(site, request, false);
    }

    [[nodiscard]] WARPFIT_LOCAL Status execute(const Plan& planned, const Stream& stream, P... args) const {
        void* params[] = {detail::address_of(args)..., nullptr};
        const detail::Here gpu = detail::here();
        const detail::Planned& raw = Access::raw(planned);
        Status status = static_cast<const Status&>(planned);
        detail::State& state = Access::at(planned.ok() ? Access::site(stream) : planned.site(), status);
        const detail::Symbol plain = detail::plain_kernel(*raw_, gpu.ordinal, raw);
        if (plain.address != nullptr && planned.ok()) {
            detail::launch_plain(gpu, plain, raw.outcome, Access::stream(stream), params, sizeof...(P), state);
        } else {
            detail::launch_plan(gpu, *raw_, raw, {Access::stream(stream), params, sizeof...(P)}, state);
        }
        return status;
    }

    // As `plan`, with each adjustment and each unchecked rule in its message and its report.
    [[nodiscard]] WARPFIT_LOCAL Plan explain(const Request& request, Site site = Site::here()) const {
        return planned_at(site, request, true);
    }

  private:
    template <class...> friend struct detail::Declarer;
    using Access = detail::Access;

    DeclaredKernel(detail::Declaration* owned) : raw_(owned) {}

    WARPFIT_LOCAL Plan planned_at(Site site, const Request& request, bool in_words) const {
        Plan planned = Access::unset_plan();
        detail::plan(detail::here(), *raw_, Access::raw(request), in_words, Access::raw(planned),
                     Access::at(site, planned));
        return planned;
    }

    detail::Declaration* raw_;
};

}  // namespace WARPFIT_BUILD

namespace detail {

// Moves parameters into the DeclaredKernel one by one, and leaves out a last one that is a Slice.
template <class... Kept> struct Declarer<DeclaredKernel<Kept...>> {
    static DeclaredKernel<Kept...> make(Declaration* owned) { return owned; }
};
template <class... Kept, class Next, class... Rest>
struct Declarer<DeclaredKernel<Kept...>, Next, Rest...>
    : std::conditional_t<std::is_same_v<Next, Slice> && sizeof...(Rest) == 0, Declarer<DeclaredKernel<Kept...>>,
                         Declarer<DeclaredKernel<Kept..., Next>, Rest...>> {};

}  // namespace detail

inline namespace WARPFIT_BUILD {

// States a kernel's contract once, and returns its DeclaredKernel. Plans then clamp, cap, switch and slice.
template <class... P> auto declare(void (*kernel)(P...), const Contract& contract) {
    return detail::Declarer<DeclaredKernel<>, P...>::make(
        detail::declare(detail::symbol_of(kernel), detail::Access::raw(contract)));
}

// Forgets each kernel's facts, in this program or shared library. Call it after changing a kernel's
// attributes yourself, resetting a GPU or unloading a kernel.
WARPFIT_LOCAL void clear_cache() { detail::forget_kernels(); }

}  // namespace WARPFIT_BUILD
}  // namespace warpfit

#undef WARPFIT_BUILD
#undef WARPFIT_HIDDEN
#undef WARPFIT_LOCAL
#undef WARPFIT_ON_HIP
#undef WARPFIT_RUNTIME
