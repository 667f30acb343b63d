// A declared kernel, and its binding to each GPU.
#pragma once

#include "list.hpp"
#include "memo.hpp"

namespace warpfit::detail {

struct Need {
    List<char> words;
    Callback holds{};
};

struct Variant {
    Symbol symbol{};
    warpfit_contract contract{};
    List<char> name;
    Callback adapter{};
    List<Need> needs;
};

// An extra target, or a lower limit.
struct Change {
    List<char> name;
    bool is_limit = false;
    uint64_t value = 0;
};

// A declaration on one GPU.
struct Binding {
    struct Entry {
        Function* function;
        warpfit_kernel* kernel;
        const char* name;
    };

    Binding* next = nullptr;
    int ordinal = 0;
    uint64_t generation = 0;
    const warpfit_planner* planner = nullptr;
    warpfit_planner* own_planner = nullptr;
    List<Entry> entries;

    Binding() = default;
    Binding(const Binding&) = delete;
    Binding& operator=(const Binding&) = delete;
    ~Binding() {
        for (const Entry& entry : entries) warpfit_kernel_free(entry.kernel);
        warpfit_planner_free(own_planner);
    }
};

// It touches no GPU until it is used, so it can be a global.
struct Declaration {
    List<Variant> variants;  // never empty
    List<Change> changes;
    mutable Chain<Binding> bindings{};
    uint64_t serial = next_serial();
};

inline bool choose_planner(const Declaration& declaration, Binding& binding, State& status) {
    const Binding::Entry& first = binding.entries[0];
    binding.planner = first.function->gpu->planner;
    if (declaration.changes.size() == 0) return true;
    // This cannot fail, since it made the GPU's own.
    warpfit_planner* own = warpfit_planner_live(&first.function->gpu->reported.raw, nullptr);
    binding.planner = binding.own_planner = own;
    for (const Change& change : declaration.changes) {
        warpfit_report* report = nullptr;
        const int result = change.is_limit ? warpfit_planner_lower(own, change.name.begin(), change.value, &report)
                                           : warpfit_planner_also(own, change.name.begin(), &report);
        if (result != 0) return fail(status, first.name, report);
        warpfit_report_free(report);
    }
    return true;
}

[[gnu::cold, gnu::noinline]] inline bool fill(const Declaration& declaration, Here here, Binding& binding,
                                              State& status) {
    binding.entries = List<Binding::Entry>(declaration.variants.size());
    Binding::Entry* next = binding.entries.begin();
    for (const Variant& variant : declaration.variants) {
        Binding::Entry& entry = *next++;
        entry.function = find_function(variant.symbol, here, status);
        if (entry.function == nullptr) return false;
        entry.name = variant.name.size() != 0 ? variant.name.begin() : entry.function->name;
        if (variant.symbol.takes_slice && !has_offset_axis(variant.contract)) {
            return fail(status, entry.name, "it takes a warpfit::Slice, so its contract must have an offset axis");
        }
        for (const Need& need : variant.needs) {
            if (need.holds.function == nullptr || need.words.size() == 0)
                return fail(status, entry.name, "a need is null");
        }
        entry.kernel = new_kernel(*entry.function, entry.name, variant.contract, status);
        if (entry.kernel == nullptr) return false;
    }
    return choose_planner(declaration, binding, status);
}

inline const Binding* bind(const Declaration& declaration, Here here, State& status) {
    const uint64_t now = generation();
    const auto is_it = [&](const Binding& known) { return known.ordinal == here.ordinal && known.generation == now; };
    if (const Binding* known = declaration.bindings.find(is_it)) return known;
    auto* binding = new Binding;
    binding->ordinal = here.ordinal;
    binding->generation = now;
    const Binding* first =
        fill(declaration, here, *binding, status) ? declaration.bindings.add_unless(is_it, binding) : nullptr;
    if (first != binding) delete binding;
    return first;
}

[[gnu::noinline]] inline Chosen plan_anew(const Declaration& declaration, const Binding& binding,
                                        const warpfit_request& request, bool in_words, warpfit_outcome& outcome,
                                        State& status) {
    constexpr size_t USUAL = 4;
    const size_t count = declaration.variants.size();
    warpfit_request few[USUAL];
    const List<warpfit_request> many(count > USUAL ? count : 0);
    warpfit_request* asked = count > USUAL ? many.begin() : few;
    for (size_t at = 0; at < count; ++at) {
        const Variant& variant = declaration.variants[at];
        const char* unmet = nullptr;
        asked[at] = request;
        for (const Need& need : variant.needs) {
            if (unmet == nullptr && !need.holds.call(need.holds.function, asked[at])) unmet = need.words.begin();
        }
        if (variant.adapter.function != nullptr && unmet == nullptr)
            variant.adapter.call(variant.adapter.function, asked[at]);
        asked[at].kernel = binding.entries[at].kernel;
        asked[at].unmet_need = unmet;
    }
    ask(Verb::Plan, binding.planner, asked, count, binding.entries[0].name, in_words, outcome, status);
    const Binding::Entry& entry = binding.entries[outcome.variant];
    // The caller's functions may treat another request otherwise.
    const Variant& first = declaration.variants[0];
    const bool is_plain = outcome.variant == 0 && first.adapter.function == nullptr && first.needs.size() == 0;
    return is_plain ? Chosen{entry.function, binding.planner, entry.kernel} : Chosen{entry.function, {}, {}};
}

// Returns the binding that it planned for, unless it failed before it had one.
inline const Binding* plan_bound(Here here, const Declaration& declaration, const warpfit_request& request,
                                 bool in_words, Planned& planned, State& status) {
    const Binding* binding = bind(declaration, here, status);
    if (binding == nullptr) {
        planned = {};
        return nullptr;
    }
    planned.subject = {declaration.serial, place(binding->ordinal, binding->generation)};
    decide(in_words ? Subject{} : planned.subject, request, planned.outcome, status,
           [&](warpfit_outcome& outcome, State& state) {
               return plan_anew(declaration, *binding, request, in_words, outcome, state);
           });
    return binding;
}

}  // namespace warpfit::detail
