// What a launch returns. Include <warpfit/launch.hpp>, not this.
#pragma once

namespace warpfit {

enum class Verdict {
    Fits = WARPFIT_FITS,
    Repaired = WARPFIT_REPAIRED,
    Empty = WARPFIT_EMPTY,
    Fails = WARPFIT_FAILS,
    Unknown = WARPFIT_UNKNOWN,
    Recompile = WARPFIT_RECOMPILE,
    // The call has no meaning, or the runtime failed.
    Error = WARPFIT_ERROR,
};

// Its strings live as long as it or a copy does, and none is null.
// The functions are [[nodiscard]] and not the class, of which nvcc would warn at each assignment.
class Status {
  public:
    Status() = default;
    Status(const Status& other) noexcept : state_(other.state_) { retain(); }
    Status& operator=(const Status& other) noexcept {
        if (this == &other) return *this;
        other.retain();
        release();
        state_ = other.state_;
        return *this;
    }
    ~Status() { release(); }

    bool ok() const { return state_.ok; }
    Verdict verdict() const { return static_cast<Verdict>(state_.verdict); }
    Site site() const { return state_.site; }

    // The kernel, the call site and every violation. After a success: the warnings, or "".
    const char* message() const {
        if (state_.words != nullptr && state_.words->text != nullptr) return state_.words->text;
        return report() != nullptr ? report()->text : ok() ? "" : "the launch failed";
    }

    // Of the first violation, or else "" and 0.
    const char* rule() const { return violation() != nullptr ? violation()->rule : ""; }
    uint64_t requested() const { return violation() != nullptr ? violation()->requested : 0; }
    uint64_t limit() const { return violation() != nullptr ? violation()->limit : 0; }

    // Every violation and warning, or null if there is none.
    const warpfit_report* report() const { return state_.words != nullptr ? state_.words->report : nullptr; }

    // Whether the rule could not be judged in full, for want of facts.
    bool is_unchecked(const char* name) const { return (state_.unchecked & warpfit_rule_bit(name)) != 0; }

    // What a call to the runtime returned, if that is the failure.
    detail::RawError runtime_error() const { return static_cast<detail::RawError>(state_.runtime_error); }

    // How many launches the runtime took. A failure can come after some slices.
    uint64_t launched() const { return state_.launched; }

    void abort_if_failed() const {
        if (!ok()) detail::abort_with(message());
    }

#if defined(__cpp_exceptions)
    // Throws an Error. It also reads the last error that the failure left, so that no later check finds it.
    WARPFIT_LOCAL void throw_if_failed() const;
#endif

  private:
    friend struct detail::Access;

    const warpfit_finding* violation() const {
        if (report() == nullptr || report()->count == 0) return nullptr;
        const warpfit_finding* first = report()->findings[0];
        return strcmp(first->kind, "violation") == 0 ? first : nullptr;
    }

    void retain() const {
        if (state_.words != nullptr) __atomic_fetch_add(&state_.words->owners, 1, __ATOMIC_RELAXED);
    }

    void release() const {
        if (state_.words != nullptr) detail::release(state_.words);
    }

    detail::State state_;
};

class Error : public std::exception {
  public:
    explicit Error(const Status& failure) : status_(failure) {}
    const char* what() const noexcept override { return status_.message(); }
    const Status& status() const { return status_; }

  private:
    Status status_;
};

#if defined(__cpp_exceptions)
WARPFIT_LOCAL void Status::throw_if_failed() const {
    if (ok()) return;
    if (state_.set_last_error) detail::set_last_error(false);
    throw Error(*this);
}
#endif

// Launches that are legal on one GPU and do one declared kernel's work exactly once: none, one, or slices.
class Plan : public Status {
  public:
    Plan() : planned_{} {}

    // Over all slices. Size any buffer or argument that depends on the grid from here.
    Dim3 grid() const { return detail::get(planned_.outcome.grid); }
    Dim3 block() const { return detail::get(planned_.outcome.block); }
    uint64_t num_warps() const { return planned_.outcome.num_warps; }
    uint64_t smem() const { return planned_.outcome.smem; }
    uint64_t launch_count() const { return planned_.outcome.launch_count; }
    // The position of the chosen variant.
    uint64_t variant() const { return planned_.outcome.variant; }

  private:
    friend struct detail::Access;
    struct Unset {};
    // For the library to fill: zeroing it first would cost a launch.
    explicit Plan(Unset) {}  // NOLINT(clang-analyzer-optin.cplusplus.UninitializedObject)
    detail::Planned planned_;
};

// One launch for the caller to make. Without work, or after a failure, the grid is zero.
class Config : public Status {
  public:
    bool has_work() const { return raw_.grid[0] != 0; }
    dim3 grid() const { return detail::narrow(raw_.grid); }
    dim3 block() const { return detail::narrow(raw_.block); }
    size_t smem() const { return raw_.smem; }
    // The last argument of a kernel that has an offset axis.
    Slice slice() const { return {{0, 0, 0}, {raw_.grid[0], raw_.grid[1], raw_.grid[2]}}; }

  private:
    friend struct detail::Access;
    detail::RawShape raw_{};
};

}  // namespace warpfit
