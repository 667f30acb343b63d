// The functions of warpfit/detail/library.hpp.
#include "declaration.hpp"
#include "execute.hpp"

namespace warpfit::detail {

void release(Words* words) noexcept {
    if (__atomic_sub_fetch(&words->owners, 1, __ATOMIC_ACQ_REL) != 0) return;
    warpfit_report_free(words->report);
    free(words->text);
    delete words;
}

void abort_with(const char* message) noexcept {
    fprintf(stderr, "%s\n", message);
    abort();
}

void forget_kernels() noexcept { __atomic_add_fetch(&cache().generation, 1, __ATOMIC_ACQ_REL); }

// ---- Check and configure ----

bool has_passed(const void* kernel, int ordinal, const RawShape& shape, uint64_t& unchecked) noexcept {
    const Passed& slot = passed_slot(kernel, ordinal, shape.block);
    const bool is_covered = is_for(slot, kernel, ordinal, shape.block) && is_within(shape.grid, slot.most.grid) &&
                            shape.smem <= slot.most.smem;
    if (is_covered) unchecked = slot.unchecked;
    return is_covered;
}

void recover(Here here, Symbol symbol, const RawLaunch& launch, void** params, int error, State& status) {
    Function* function = find_function(symbol, here, status);
    if (function != nullptr && retry_or_fail(*here.runtime, *function, launch, params, error, status))
        status.launched = 1;
    leave_last_error(here, status);
}

namespace {

// Returns the function if it was launched, and the launch covers smaller ones.
Function* check_and_launch(Here here, Symbol symbol, const warpfit_contract& contract, const warpfit_request& request,
                           const Call& call, State& status) {
    Function* function = find_function(symbol, here, status);
    warpfit_outcome outcome{};
    if (function != nullptr) {
        decide(Verb::Check, *function, contract, request, outcome, status);
        if (status.verdict == WARPFIT_FITS && outcome.launch_count == 0) {
            fail(status, function->name, "a checked launch needs its block: state it, or use configure or declare");
        }
        if (status.ok) execute(*here.runtime, *function, outcome, call, false, status);
    }
    leave_last_error(here, status);
    return status.ok && (outcome.flags & WARPFIT_COVERS_SMALLER) != 0 ? function : nullptr;
}

}  // namespace

void launch_shape(Here here, Symbol symbol, const RawShape& shape, bool cooperative, const Call& call, State& status) {
    warpfit_contract contract = empty_contract();
    contract.cooperative = cooperative ? 1 : 0;
    if (Function* function = check_and_launch(here, symbol, contract, request_of(shape), call, status)) {
        note_passed(*function, shape, status.unchecked);
    }
}

void launch_request(Here here, Symbol symbol, const warpfit_request& request, const Call& call, State& status) {
    check_and_launch(here, symbol, empty_contract(), request, call, status);
}

void configure(Here here, Symbol symbol, const warpfit_contract& contract, const warpfit_request& request,
               RawShape& shape, State& status) {
    Function* function = find_function(symbol, here, status);
    if (function == nullptr) return;
    warpfit_outcome outcome;
    decide(Verb::Plan, *function, contract, request, outcome, status);
    if (!status.ok || outcome.launch_count == 0) return;
    if (outcome.cluster[0] != 0 && (function->facts.stated & WARPFIT_REQUIRED_CLUSTER) == 0) {
        fail(status, function->name, "a config cannot hold a cluster: declare the kernel, and launch its plans");
    } else if (make_opt_in(*function, outcome.smem, status)) {
        for (int axis = 0; axis < 3; ++axis) {
            shape.grid[axis] = outcome.grid[axis];
            shape.block[axis] = outcome.block[axis];
        }
        shape.smem = outcome.smem;
    }
}

// ---- Declare ----

Declaration* declare(Symbol symbol, const warpfit_contract& contract) {
    auto* declaration = new Declaration;
    declaration->variants.push({symbol, contract, {}, {}, {}});
    return declaration;
}

Declaration* copy(const Declaration& declaration) { return new Declaration{declaration.variants, declaration.changes}; }

void release(Declaration* declaration) noexcept {
    while (Binding* binding = declaration->bindings.head) {
        declaration->bindings.head = binding->next;
        delete binding;
    }
    delete declaration;
}

Declaration* with_variants(const Declaration& declaration, const Declaration& next) {
    Declaration* changed = copy(declaration);
    for (const Variant& variant : next.variants) changed->variants.push(variant);
    for (const Change& change : next.changes) changed->changes.push(change);
    return changed;
}

Declaration* with_name(const Declaration& declaration, const char* name) {
    Declaration* changed = copy(declaration);
    changed->variants.last().name = keep(name);
    return changed;
}

Declaration* with_adapter(const Declaration& declaration, Callback adapter) {
    Declaration* changed = copy(declaration);
    changed->variants.last().adapter = adapter;
    return changed;
}

Declaration* with_need(const Declaration& declaration, const char* need, Callback holds) {
    Declaration* changed = copy(declaration);
    changed->variants.last().needs.push({keep(need), holds});
    return changed;
}

Declaration* with_target(const Declaration& declaration, const char* device) {
    Declaration* changed = copy(declaration);
    changed->changes.push({keep(device), false, 0});
    return changed;
}

Declaration* with_limit(const Declaration& declaration, const char* limit, uint64_t value) {
    Declaration* changed = copy(declaration);
    changed->changes.push({keep(limit), true, value});
    return changed;
}

void plan(Here here, const Declaration& declaration, const warpfit_request& request, bool in_words, Planned& planned,
          State& status) {
    plan_bound(here, declaration, request, in_words, planned, status);
}

[[gnu::flatten]] Symbol recall_plain(const Declaration& declaration, int ordinal, const warpfit_request& request,
                                     Planned& planned, State& status) noexcept {
    const Subject subject{declaration.serial, place(ordinal, generation())};
    planned.subject = subject;
    const Function* function = recall(subject, request, planned.outcome, status);
    return function != nullptr ? plain_symbol(*function, planned.outcome) : Symbol{};
}

Symbol plain_kernel(const Declaration& declaration, int ordinal, const Planned& planned) noexcept {
    const uint64_t now = place(ordinal, generation());
    const warpfit_outcome& outcome = planned.outcome;
    if (!(planned.subject == Subject{declaration.serial, now}) || outcome.launch_count != 1) return {};
    const Binding* binding =
        declaration.bindings.find([&](const Binding& known) { return place(known.ordinal, known.generation) == now; });
    if (binding == nullptr) return {};
    return plain_symbol(*binding->entries[outcome.variant].function, outcome);
}

void plan_and_launch(Here here, const Declaration& declaration, const warpfit_request& request, const Call& call,
                     Planned& planned, State& status) {
    const Binding* binding = plan_bound(here, declaration, request, false, planned, status);
    if (binding != nullptr && status.ok) {
        execute(*here.runtime, *binding->entries[planned.outcome.variant].function, planned.outcome, call, true,
                status);
    }
    leave_last_error(here, status);
}

void launch_plan(Here here, const Declaration& declaration, const Planned& planned, const Call& call, State& status) {
    status.launched = 0;
    // The plan's own failure may have been read since.
    status.runtime_error = 0;
    const Binding* binding = status.ok ? bind(declaration, here, status) : nullptr;
    if (binding != nullptr &&
        planned.subject == Subject{declaration.serial, place(binding->ordinal, binding->generation)}) {
        execute(*here.runtime, *binding->entries[planned.outcome.variant].function, planned.outcome, call, true,
                status);
    } else if (binding != nullptr) {
        fail(status, binding->entries[0].name, "the plan was made for another kernel or GPU, or before clear_cache");
    }
    leave_last_error(here, status);
}

}  // namespace warpfit::detail
