// What is asked of the runtime once: each GPU, and each kernel on it.
#pragma once

#include <cxxabi.h>
#include <string.h>

#include "failure.hpp"

namespace warpfit::detail {

// A list that only grows, so that threads read it with no lock.
template <class Node> struct Chain {
    Node* head = nullptr;

    template <class Test> Node* find(Test is_it) const {
        Node* node = __atomic_load_n(&head, __ATOMIC_ACQUIRE);
        while (node != nullptr && !is_it(*node)) node = node->next;
        return node;
    }

    // Returns `node`, or else what another thread added first.
    template <class Test> Node* add_unless(Test is_it, Node* node) {
        node->next = __atomic_load_n(&head, __ATOMIC_ACQUIRE);
        do {
            if (Node* known = Chain{node->next}.find(is_it)) return known;
        } while (!__atomic_compare_exchange_n(&head, &node->next, node, true, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));
        return node;
    }

    // Two threads that race may both add their own.
    Node* add(Node* node) {
        return add_unless([](const Node&) { return false; }, node);
    }
};

struct Gpu {
    Gpu* next = nullptr;
    int ordinal = 0;
    const Runtime* runtime = nullptr;
    Reported reported{};
    warpfit_planner* planner = nullptr;
};

// A function under one contract.
struct Bound {
    Bound* next;
    warpfit_contract contract;
    warpfit_kernel* kernel;
    uint64_t serial;
};

// A kernel on one GPU.
struct Function {
    Function* next = nullptr;
    Symbol symbol{};
    const Gpu* gpu = nullptr;
    uint64_t generation = 0;
    const char* name = "kernel";
    warpfit_facts facts{};
    uint64_t opted_in = 0;
    Chain<Bound> contracts;
};

constexpr unsigned BUCKET_BITS = 8;

// It is never freed, so a launch from a static destructor still finds it.
struct Cache {
    uint64_t generation = 0;
    uint64_t serial = 0;
    Chain<Gpu> gpus;
    Chain<Function> functions[1U << BUCKET_BITS];
};

inline Cache& cache() {
    static Cache all;
    return all;
}

inline uint64_t generation() { return __atomic_load_n(&cache().generation, __ATOMIC_ACQUIRE); }

// Never zero. Each shared library counts from a start of its own.
inline uint64_t next_serial() {
    const uint64_t start = reinterpret_cast<uintptr_t>(&cache()) * 0x9e3779b97f4a7c15;
    return (start + __atomic_add_fetch(&cache().serial, 2, __ATOMIC_RELAXED)) | 1;
}

inline uint64_t place(int ordinal, uint64_t of_generation) {
    return of_generation << 16 | static_cast<uint16_t>(ordinal);
}

inline bool operator==(Subject a, Subject b) { return ((a.serial ^ b.serial) | (a.place ^ b.place)) == 0; }

inline uint64_t position(uint64_t key, unsigned bits) { return key * 0x9e3779b97f4a7c15 >> (64 - bits); }

[[gnu::cold, gnu::noinline]] inline const Gpu* find_gpu(Here here, State& status) {
    if (const Gpu* known = cache().gpus.find([&](const Gpu& gpu) { return gpu.ordinal == here.ordinal; })) return known;
    auto* gpu = new Gpu;
    gpu->ordinal = here.ordinal;
    gpu->runtime = here.runtime;
    warpfit_report* report = nullptr;
    if (const int error = here.error != 0 ? here.error : here.runtime->query_device(here.ordinal, gpu->reported)) {
        fail(status, "kernel", "the query of the GPU", *here.runtime, error);
    } else if ((gpu->planner = warpfit_planner_live(&gpu->reported.raw, &report)) == nullptr) {
        fail(status, "kernel", report);
    } else {
        warpfit_report_free(report);
        return cache().gpus.add(gpu);
    }
    delete gpu;
    return nullptr;
}

// `scale<float>` for the symbol of `void scale<float>(float*, int)`. It is never freed.
[[gnu::cold, gnu::noinline]] inline const char* readable(const char* symbol) {
    char* name = strncmp(symbol, "_Z", 2) == 0 ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr) : nullptr;
    if (name == nullptr) return strdup(symbol);
    int depth = 0;
    for (char* at = strrchr(name, ')'); at != nullptr && at > name; --at) {
        depth += static_cast<int>(*at == ')') - static_cast<int>(*at == '(');
        if (depth == 0) {
            *at = '\0';
            break;
        }
    }
    if (strncmp(name, "void ", 5) == 0) memmove(name, name + 5, strlen(name) - 4);
    return name;
}

// Goes straight to the most that the GPU allows. Every thread then writes the same value, so none
// can lower it under another's launch.
[[gnu::cold, gnu::noinline]] inline int opt_in(Function& function) {
    const uint64_t most = function.gpu->reported.raw.smem_per_block_opt_in - function.facts.static_smem;
    const int error = function.gpu->runtime->set_opt_in(function.symbol.address, most);
    if (error == 0) __atomic_store_n(&function.opted_in, most, __ATOMIC_RELEASE);
    return error;
}

inline int prepare(Function& function, uint64_t smem) {
    return smem <= __atomic_load_n(&function.opted_in, __ATOMIC_ACQUIRE) ? 0 : opt_in(function);
}

inline int count_resident(void* context, const uint64_t* block, uint64_t smem, const uint64_t* cluster,
                          uint64_t* blocks_per_sm, uint64_t* clusters) {
    Function& function = *static_cast<Function*>(context);
    if (const int error = prepare(function, smem)) return error;
    const RawLaunch one{cluster != nullptr ? cluster : block, block, cluster, smem, nullptr, false};
    return function.gpu->runtime->query_resident(function.symbol.address, one, *blocks_per_sm, *clusters);
}

[[gnu::cold, gnu::noinline]] inline Function* query_function(Symbol symbol, Here here, State& status) {
    Function found;
    found.symbol = symbol;
    found.generation = generation();
    found.gpu = find_gpu(here, status);
    if (found.gpu == nullptr) return nullptr;
    if (const int error = here.runtime->query_kernel(symbol.address, found.facts, found.opted_in)) {
        fail(status, found.name, "the query of the kernel", *here.runtime, error);
        return nullptr;
    }
    const char* mangled = here.runtime->query_symbol(symbol.address, found.gpu->reported);
    if (const char* name = mangled != nullptr ? readable(mangled) : nullptr) found.name = name;
    auto* function = new Function(found);
    warpfit_facts& facts = function->facts;
    facts.size = sizeof facts;
    facts.stated |= WARPFIT_PARAM_BYTES;
    facts.param_bytes = symbol.param_bytes;
    // It is loaded, so it runs here.
    facts.arch = found.gpu->reported.arch;
    facts.count_resident = count_resident;
    facts.context = function;
    return function;
}

inline Function* find_function(Symbol symbol, Here here, State& status) {
    Chain<Function>& bucket = cache().functions[position(reinterpret_cast<uintptr_t>(symbol.address), BUCKET_BITS)];
    const uint64_t now = generation();
    Function* function = bucket.find([&](const Function& known) {
        return known.symbol.address == symbol.address && known.gpu->ordinal == here.ordinal && known.generation == now;
    });
    if (function != nullptr) return function;
    function = query_function(symbol, here, status);
    return function != nullptr ? bucket.add(function) : nullptr;
}

inline bool has_offset_axis(const warpfit_contract& contract) {
    for (const char* indexing : contract.indexing) {
        if (indexing != nullptr && strcmp(indexing, "offset") == 0) return true;
    }
    return false;
}

// The library's kernel for `function`, for the caller to free.
[[gnu::cold, gnu::noinline]] inline warpfit_kernel* new_kernel(const Function& function, const char* name,
                                                               const warpfit_contract& contract, State& status) {
    if (has_offset_axis(contract) && !function.symbol.takes_slice) {
        fail(status, name, "its contract has an offset axis, so its last parameter must be a warpfit::Slice");
        return nullptr;
    }
    warpfit_report* report = nullptr;
    warpfit_kernel* kernel = warpfit_kernel_new(name, &function.facts, &contract, &report);
    if (kernel == nullptr) {
        fail(status, name, report);
    } else {
        warpfit_report_free(report);
    }
    return kernel;
}

// A function under a contract, for one call. Its first few contracts are kept, and no more, since
// a caller may compute a new one for each launch.
class Lease {
  public:
    inline Lease(Function& function, const warpfit_contract& contract, State& status) {
        int others = 0;
        const Bound* bound = function.contracts.find([&](const Bound& known) {
            ++others;
            return memcmp(&known.contract, &contract, sizeof contract) == 0;
        });
        if (bound != nullptr) {
            kernel = bound->kernel;
            serial = bound->serial;
        } else if ((kernel = new_kernel(function, function.name, contract, status)) != nullptr && others < MOST_KEPT) {
            // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): it cannot follow an atomic store
            serial = function.contracts.add(new Bound{nullptr, contract, kernel, next_serial()})->serial;
        }
    }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() {
        if (serial == 0) warpfit_kernel_free(kernel);
    }

    warpfit_kernel* kernel = nullptr;  // null after a failure
    uint64_t serial = 0;               // zero unless it is kept

  private:
    static constexpr int MOST_KEPT = 8;
};

}  // namespace warpfit::detail
