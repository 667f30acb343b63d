// Asks the planner, and remembers in each thread what it says may be remembered. The runtime's launch
// code pushes ours out of the processor's caches, so planning anew costs a tenth of a launch.
#pragma once

#include "cache.hpp"
#include "regions.h"

namespace warpfit::detail {

constexpr unsigned MEMO_BITS = 6;

enum class Verb { Check, Plan };

// The answer to one request that no region holds, such as one that switches to another variant.
struct Answer {
    Subject subject;
    const Function* function;
    int verdict;
    warpfit_request request;
    warpfit_outcome outcome;
};

// The largest checked launch of one block that passed in silence, and whose opt-in was made.
struct Passed {
    const void* kernel;
    uint64_t generation;
    int ordinal;
    RawShape most;
    uint64_t unchecked;
};

struct Memo {
    Passed passed[1U << MEMO_BITS];
    Answer exact[1U << MEMO_BITS];
};

inline Memo& memo() {
    static thread_local Memo own;
    return own;
}

inline bool are_equal(const uint64_t* a, const uint64_t* b) {
    return ((a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2])) == 0;
}

// Zero wraps to the top, so an empty size is never within.
inline bool is_within(const uint64_t* size, const uint64_t* most) {
    return size[0] - 1 < most[0] && size[1] - 1 < most[1] && size[2] - 1 < most[2];
}

// Raises `size` to what holds `earlier` too, with room to grow if `passes` agrees, so that sizes
// which change or creep up soon cost nothing. Returns false, and leaves it, if none passes.
template <class Passes> bool enlarge(uint64_t* size, const uint64_t* earlier, Passes passes) {
    uint64_t joined[3], roomy[3] = {1, 1, 1};
    for (int axis = 0; axis < 3; ++axis) {
        joined[axis] = earlier != nullptr && earlier[axis] > size[axis] ? earlier[axis] : size[axis];
        while (roomy[axis] < joined[axis]) roomy[axis] *= 2;
    }
    const uint64_t* wider = passes(roomy) ? roomy : passes(joined) ? joined : nullptr;
    if (wider != nullptr) memcpy(size, wider, sizeof joined);
    return wider != nullptr;
}

inline bool has_negative_size(const warpfit_request& request) {
    uint64_t all = request.row_len | request.smem;
    for (int axis = 0; axis < 3; ++axis) {
        all |= request.grid[axis] | request.items[axis] | request.block[axis] | request.cluster[axis];
    }
    return all >> 63 != 0;
}

// Words cost time, so it asks for them only if there are any, or if `in_words`.
inline void ask(Verb verb, const warpfit_planner* planner, const warpfit_request* variants, size_t count,
                const char* name, bool in_words, warpfit_outcome& outcome, State& status) {
    outcome = {};
    outcome.size = sizeof outcome;
    for (size_t at = 0; at < count; ++at) {
        if (variants[at].unmet_need == nullptr && has_negative_size(variants[at])) {
            fail(status, name, "a size is negative, or 2^63 or more");
            return;
        }
    }
    const auto call = [&, line = static_cast<uint64_t>(status.site.line)](warpfit_report** report) {
        return verb == Verb::Check ? warpfit_check(planner, variants, status.site.file, line, &outcome, report)
                                   : warpfit_plan(planner, variants, count, status.site.file, line, &outcome, report);
    };
    status.verdict = call(nullptr);
    if (in_words || (outcome.flags & WARPFIT_SILENT) == 0) {
        warpfit_report* report = nullptr;
        status.verdict = call(&report);
        say(status, report, nullptr);
    }
    status.ok = status.verdict >= 0 || outcome.launch_count != 0;
    status.unchecked = outcome.unchecked;
}

// What a request was put to.
struct Chosen {
    const Function* function;
    // Unless the caller's functions have a say, or a later variant was chosen: then both are null.
    const warpfit_planner* planner;
    const warpfit_kernel* kernel;
};

inline bool is_same(const Answer& known, Subject subject, const warpfit_request& request) {
    const warpfit_request& its = known.request;
    return known.subject == subject && its.stated == request.stated && are_equal(its.grid, request.grid) &&
           are_equal(its.items, request.items) && are_equal(its.block, request.block) &&
           are_equal(its.cluster, request.cluster) && its.row_len == request.row_len && its.smem == request.smem &&
           its.allowed == request.allowed && its.policy == request.policy;
}

// A request has this slot and its neighbour, so that two which take turns do not push each other out.
inline uint64_t exact_slot(Subject subject, const warpfit_request& request) {
    const uint64_t* work = (request.stated & WARPFIT_ITEMS) != 0 ? request.items : request.grid;
    const uint64_t form = request.stated + (request.block[0] << 8) + (request.row_len << 24) + (request.smem << 40);
    return position(subject.serial + subject.place + form + work[0] + work[1] * 1000003 + work[2] * 1000000007,
                    MEMO_BITS);
}

template <class Asker>
[[gnu::noinline]] void decide_anew(Subject subject, const warpfit_request& request, warpfit_outcome& outcome,
                                   State& status, Asker asker) {
    const Chosen chosen = asker(outcome, status);
    constexpr uint64_t NEEDED = WARPFIT_SILENT | WARPFIT_REPEATABLE;
    if (subject.serial == 0 || !status.ok || (outcome.flags & NEEDED) != NEEDED) return;
    warpfit_request asked = request;
    asked.kernel = chosen.kernel;
    if (chosen.kernel != nullptr && warpfit_detail_remember(subject.serial, subject.place, chosen.planner, &asked,
                                                            &outcome, {chosen.function, status.verdict}) != 0)
        return;
    Answer* table = memo().exact;
    const uint64_t at = exact_slot(subject, request);
    table[at ^ 1] = table[at];
    table[at] = {subject, chosen.function, status.verdict, request, outcome};
}

[[gnu::noinline, gnu::flatten]] inline warpfit_detail_answer recall_exact(Subject subject,
                                                                          const warpfit_request& request,
                                                                          warpfit_outcome& outcome) {
    const uint64_t at = exact_slot(subject, request);
    for (uint64_t way = 0; way < 2; ++way) {
        const Answer& known = memo().exact[at ^ way];
        if (!is_same(known, subject, request)) continue;
        outcome = known.outcome;
        return {known.function, known.verdict};
    }
    return {};
}

// Fills `outcome` from memory, and returns the function that it is for, if there is such an answer.
inline const Function* recall(Subject subject, const warpfit_request& request, warpfit_outcome& outcome,
                              State& status) {
    warpfit_detail_answer answer = warpfit_detail_recall(subject.serial, subject.place, &request, &outcome);
    if (__builtin_expect(answer.note == nullptr, 0)) answer = recall_exact(subject, request, outcome);
    if (answer.note == nullptr) return nullptr;
    status.verdict = answer.verdict;
    status.unchecked = outcome.unchecked;
    return static_cast<const Function*>(answer.note);
}

// Fills `outcome` from memory, or else by `asker(outcome, status)`, which says what it asked.
template <class Asker>
void decide(Subject subject, const warpfit_request& request, warpfit_outcome& outcome, State& status, Asker asker) {
    if (subject.serial == 0 || recall(subject, request, outcome, status) == nullptr)
        decide_anew(subject, request, outcome, status, asker);
}

// Checks or configures one function under a contract.
inline void decide(Verb verb, Function& function, const warpfit_contract& contract, const warpfit_request& request,
                   warpfit_outcome& outcome, State& status) {
    const Lease lease(function, contract, status);
    if (lease.kernel == nullptr) {
        outcome = {};
        return;
    }
    // A serial is odd, so the number after it is free.
    const Subject subject{lease.serial != 0 && verb == Verb::Check ? lease.serial + 1 : lease.serial, 0};
    decide(subject, request, outcome, status, [&](warpfit_outcome& answer, State& state) {
        warpfit_request asked = request;
        asked.kernel = lease.kernel;
        asked.max_launches = has_offset_axis(contract) ? 1 : 0;
        ask(verb, function.gpu->planner, &asked, 1, function.name, false, answer, state);
        // Only then is a check the same as a plan.
        const bool is_as_planned = verb == Verb::Plan || (answer.flags & WARPFIT_COVERS_SMALLER) != 0;
        return is_as_planned ? Chosen{&function, function.gpu->planner, lease.kernel} : Chosen{&function, {}, {}};
    });
}

inline warpfit_request request_of(const RawShape& shape) {
    warpfit_request request{};
    request.size = sizeof request;
    request.stated = WARPFIT_GRID | WARPFIT_BLOCK | WARPFIT_SMEM;
    memcpy(request.grid, shape.grid, sizeof shape.grid);
    memcpy(request.block, shape.block, sizeof shape.block);
    request.smem = shape.smem;
    return request;
}

inline warpfit_contract empty_contract() {
    warpfit_contract contract{};
    contract.size = sizeof contract;
    return contract;
}

inline Passed& passed_slot(const void* kernel, int ordinal, const uint64_t* block) {
    const uint64_t key =
        reinterpret_cast<uintptr_t>(kernel) + (block[0] << 32) + (block[1] << 44) + static_cast<unsigned>(ordinal);
    return memo().passed[position(key, MEMO_BITS)];
}

inline bool is_for(const Passed& slot, const void* kernel, int ordinal, const uint64_t* block) {
    return slot.kernel == kernel && slot.ordinal == ordinal && are_equal(slot.most.block, block) &&
           slot.generation == generation();
}

// Notes a checked launch that was made, and that covers smaller ones.
inline void note_passed(Function& function, const RawShape& made, uint64_t unchecked) {
    const int ordinal = function.gpu->ordinal;
    Passed& slot = passed_slot(function.symbol.address, ordinal, made.block);
    const bool is_known = is_for(slot, function.symbol.address, ordinal, made.block);
    RawShape wider = made;
    if (is_known && slot.most.smem > made.smem) wider.smem = slot.most.smem;
    const auto passes = [&](const uint64_t* grid) {
        warpfit_request request = request_of(wider);
        memcpy(request.grid, grid, sizeof request.grid);
        warpfit_outcome outcome;
        State trial;
        decide(Verb::Check, function, empty_contract(), request, outcome, trial);
        if (trial.words != nullptr) release(trial.words);
        return (outcome.flags & WARPFIT_COVERS_SMALLER) != 0;
    };
    const bool is_wider = enlarge(wider.grid, is_known ? slot.most.grid : nullptr, passes);
    slot = {function.symbol.address, function.generation, ordinal, is_wider ? wider : made, unchecked};
}

}  // namespace warpfit::detail
