// Between the public types and the library's plain ones. Include <warpfit/launch.hpp>, not this.
#pragma once

namespace warpfit::detail {

struct Access {
    static const warpfit_contract& raw(const Contract& contract) { return contract.raw_; }
    static const RawShape& raw(const Shape& shape) { return shape.raw_; }
    static RawShape& raw(Config& config) { return config.raw_; }
    static Planned& raw(Plan& planned) { return planned.planned_; }
    static const Planned& raw(const Plan& planned) { return planned.planned_; }
    static Plan unset_plan() { return Plan(Plan::Unset{}); }

    static State& at(Site site, Status& status) {
        status.state_.site = site;
        return status.state_;
    }
    template <class Where> static Site site(const Where& where) { return where.site_; }
    template <class Where> static void* stream(const Where& where) { return where.stream_; }

    // Field by field, since a compiler zeroes a whole struct slowly.
    __attribute__((always_inline)) static warpfit_request raw(const Request& request) {
        warpfit_request to;
        to.size = sizeof to;
        to.kernel = nullptr;
        to.stated = request.stated_;
        put(to.grid, request.grid_);
        put(to.items, request.items_);
        put(to.block, request.block_);
        to.num_warps = request.block_.x;
        to.row_len = request.row_len_;
        to.smem = request.smem_;
        put(to.cluster, request.cluster_);
        to.policy = request.policy_;
        to.allowed = request.allowed_;
        to.unmet_need = nullptr;
        to.max_launches = 0;
        return to;
    }

    static Request request(const warpfit_request& from) {
        Request to;
        to.stated_ = from.stated;
        to.grid_ = get(from.grid);
        to.items_ = get(from.items);
        to.block_ = get(from.block);
        to.cluster_ = get(from.cluster);
        to.row_len_ = from.row_len;
        to.smem_ = from.smem;
        to.allowed_ = from.allowed;
        to.policy_ = from.policy;
        return to;
    }
};

inline bool call_adapter(void (*adapter)(), warpfit_request& request) {
    request = Access::raw(reinterpret_cast<Request (*)(Request)>(adapter)(Access::request(request)));
    return true;
}

inline bool call_need(void (*holds)(), warpfit_request& request) {
    return reinterpret_cast<bool (*)(const Request&)>(holds)(Access::request(request));
}

template <class T> struct Identity {
    using Type = T;
};
// A parameter whose type is not deduced from its argument, so that the argument converts.
template <class T> using As = typename Identity<T>::Type;

template <class T> void* address_of(T& value) {
    return const_cast<void*>(static_cast<const volatile void*>(__builtin_addressof(value)));
}

template <class... P> Symbol symbol_of(void (*kernel)(P...)) {
    size_t bytes = 0;
    bool ends_in_slice = false;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a parameter may well be a pointer
    ((bytes = (bytes + alignof(P) - 1) / alignof(P) * alignof(P) + sizeof(P)), ...);
    ((ends_in_slice = std::is_same_v<P, Slice>), ...);
    return {reinterpret_cast<const void*>(kernel), static_cast<uint32_t>(bytes), ends_in_slice};
}

// The instance of a template, or the overload, whose parameters are exactly A...
template <class... A> struct Deduced {
    void (*kernel)(A...);
    Deduced(void (*instance)(A...)) : kernel(instance) {}
};

template <class...> struct Declarer;

inline namespace WARPFIT_BUILD {

// Makes a launch that the library has vouched for.
__attribute__((always_inline)) WARPFIT_LOCAL void launch_plain(Here gpu, Symbol symbol, const uint64_t* grid,
                                                               const uint64_t* block, uint64_t smem, void* stream,
                                                               void** params, State& state) {
    const int error = WARPFIT_RUNTIME(LaunchKernel)(symbol.address, narrow(grid), narrow(block), params, smem,
                                                    static_cast<RawStream>(stream));
    state.launched = error == 0 ? 1 : 0;
    if (error != 0) recover(gpu, symbol, {grid, block, nullptr, smem, stream, false}, params, error, state);
}

// The same for a plan. `params[count]` becomes its slice, if the kernel takes one.
__attribute__((always_inline)) WARPFIT_LOCAL void launch_plain(Here gpu, Symbol symbol, const warpfit_outcome& outcome,
                                                               void* stream, void** params, size_t count,
                                                               State& state) {
    Slice whole;
    if (symbol.takes_slice) {
        whole = {{0, 0, 0}, {outcome.grid[0], outcome.grid[1], outcome.grid[2]}};
        params[count] = &whole;
    }
    launch_plain(gpu, symbol, outcome.grid, outcome.block, outcome.smem, stream, params, state);
    params[count] = nullptr;
}

WARPFIT_LOCAL Status launch_checked(Symbol symbol, const Shape& shape, void** params) {
    Status status;
    State& state = Access::at(Access::site(shape), status);
    const RawShape& raw = Access::raw(shape);
    const Here gpu = here();
    if (has_passed(symbol.address, gpu.ordinal, raw, state.unchecked)) {
        launch_plain(gpu, symbol, raw.grid, raw.block, raw.smem, Access::stream(shape), params, state);
    } else {
        launch_shape(gpu, symbol, raw, false, {Access::stream(shape), params, 0}, state);
    }
    return status;
}

}  // namespace WARPFIT_BUILD
}  // namespace warpfit::detail
