// The header on a live runtime. `launches` needs a GPU; `launches --no-results` also passes on the HIP
// stand-in, which executes nothing. `launches --hooks` makes a few launches for the environment to act on.
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <warpfit/launch.hpp>
// Only to show that the other device headers compile in an ordinary build.
#ifndef __clang_analyzer__
#include <warpfit_matrix.h>
#endif

#include "expect.h"

#ifdef __HIP__
#define GPU(name) hip##name
constexpr bool ON_HIP = true;
#else
#define GPU(name) cuda##name
constexpr bool ON_HIP = false;
#endif
#define RUNS(call) EXPECT(GPU(call) == GPU(Success))

using namespace warpfit;

__global__ void add(u32* out, u64 count, float amount) {
    if (thread_index() < count) atomicAdd(out + thread_index(), static_cast<u32>(amount));
}
__global__ void add_strided(u32* out, u64 count, float amount) {
    for (const u64 at : thread_stride(count)) atomicAdd(out + at, static_cast<u32>(amount));
}
__global__ void add_sliced(u32* out, u64 count, float amount, Slice slice) {
    if (thread_index(slice) < count) atomicAdd(out + thread_index(slice), static_cast<u32>(amount));
}
template <class T> __global__ void __launch_bounds__(128) bounded(T* out) { atomicAdd(out + thread_index(), T{1}); }
__global__ void nothing() {}
__global__ void through_shared(u32* out, u32 last) {
    extern __shared__ u32 shared[];
    shared[last] = 1;
    __syncthreads();
    atomicAdd(out + thread_index(), shared[last]);
}

namespace {

constexpr u64 COUNT = 4096;
constexpr Contract ELEMENTWISE = Contract().items_per_thread(1).block(BlockRule::AnyWarps).index_width(IndexWidth::U64);
bool has_results = true;
u32* out;

// Made before the runtime starts.
const auto ANY_SIZE = declare(add, ELEMENTWISE).or_else(declare(add_sliced, ELEMENTWISE.offset(Axis::X)));

// Whether the first `count` elements are `value` and the rest zero. It zeroes them all.
bool holds(u64 count, u32 value) {
    std::vector<u32> found(COUNT), expected(count, value);
    expected.resize(COUNT);
    RUNS(DeviceSynchronize());
    RUNS(Memcpy(found.data(), out, COUNT * sizeof *out, GPU(MemcpyDeviceToHost)));
    RUNS(Memset(out, 0, COUNT * sizeof *out));
    RUNS(DeviceSynchronize());
    return !has_results || found == expected;
}

bool left_an_error() { return GPU(GetLastError)() != GPU(Success); }

bool is_refused(const Status& status, const char* rule) {
    return !status.ok() && status.launched() == 0 && has(status.rule(), rule) && left_an_error();
}

bool is_error(const Status& status, const char* words) {
    return !status.ok() && status.verdict() == Verdict::Error && has(status.message(), words) && left_an_error();
}

void checked() {
    // The int and the double convert, as between chevrons.
    const Status passed = launch(add, {16, 256}, out, 4000, 3.0);
    EXPECT(passed.ok() && passed.launched() == 1 && !*passed.message() && !left_an_error() && holds(4000, 3));
    EXPECT(passed.is_unchecked("index-width") && !passed.is_unchecked("shared-memory"));
    EXPECT(launch(nothing, {dim3(2, 2), {8, 2, 2}}).ok());
    EXPECT(launch(bounded, {2, 128}, out).ok() && holds(256, 1));

    const int line = __LINE__ + 1;
    const Status tall = launch(add, {{1, 70000}, 256}, out, COUNT, 1);
    EXPECT(is_refused(tall, "grid-dim") && tall.requested() == 70000 && tall.limit() == 65535 &&
           tall.site().line == line);
    EXPECT(has(tall.message(), "cannot launch `add` at ") &&
           has(tall.message(), ("launches.cu:" + std::to_string(line)).c_str()));
    // Each follows a launch of its block that passed and is remembered.
    EXPECT(is_refused(launch(add, {(1ULL << 32) + 16, 256}, out, COUNT, 1), "grid-dim"));
    EXPECT(is_refused(launch(add, {0, 256}, out, COUNT, 1), "empty-grid"));
    EXPECT(is_refused(launch(add, {16, 256, 1 << 20}, out, COUNT, 1), "shared-memory"));
    EXPECT(is_refused(launch(add, {16, {256, 8}}, out, COUNT, 1), "threads-per-block"));
    EXPECT(is_error(launch(add, {-16, 256}, out, COUNT, 1), "negative"));
    const Status wide = launch(bounded<u32>, {1, 256}, out);
    EXPECT(is_refused(wide, "launch-bounds") && has(wide.message(), "`bounded<unsigned int>`"));
    EXPECT(is_refused(launch(add, Request::for_grid(1).block(256).items(COUNT), nullptr, out, COUNT, 1), "coverage"));
    EXPECT(is_error(launch(add, Request::for_grid(1), nullptr, out, COUNT, 1), "needs its block"));
    const Status skipped = launch(add, Request::for_grid(0).block(256).allow("empty-grid"), nullptr, out, 0, 1);
    EXPECT(skipped.ok() && skipped.verdict() == Verdict::Empty && skipped.launched() == 0 && holds(0, 0));
    EXPECT(is_error(launch(static_cast<void (*)()>(nullptr), {1, 1}), "the query of the kernel failed"));

    // Two launches that are silent do not vouch for one that is as large as both.
    EXPECT(!*launch(nothing, {{8192, 1}, 32}).message() && !*launch(nothing, {{1, 8192}, 32}).message());
    const Status warned = launch(nothing, {{8192, 8192}, 32});
    EXPECT(warned.ok() && has(warned.message(), "warning[index-width]") && !*warned.rule());
}

void errors() {
    // An earlier error outlasts a launch as it outlasts a plain one, be the kernel new or known.
    nothing<<<1, 4096>>>();
    nothing<<<1, 1>>>();
    const bool outlasts = left_an_error();
    for (int round = 0; round < 2; ++round) {
        nothing<<<1, 4096>>>();
        EXPECT(launch(add_strided, {1, 96}, out, 0, 1).ok() && left_an_error() == outlasts);
    }
#ifdef __cpp_exceptions
    bool is_caught = false;
    try {
        launch(nothing, {1, 4096}).throw_if_failed();
    } catch (const Error& error) {
        is_caught = has(error.what(), "4,096") && error.status().requested() == 4096;
    }
    EXPECT(is_caught && !left_an_error());
#endif
}

void shared_memory() {
    const u32 bytes = ON_HIP ? 64 << 10 : 60 << 10;
    EXPECT(launch(through_shared, {2, 64, bytes}, out, bytes / 4 - 1).ok() && holds(128, 1));
    // The program lowers the opt-in behind our back.
    RUNS(FuncSetAttribute(reinterpret_cast<const void*>(through_shared), GPU(FuncAttributeMaxDynamicSharedMemorySize),
                          1024));
    EXPECT(launch(through_shared, {2, 64, bytes}, out, bytes / 4 - 1).ok() && !left_an_error() && holds(128, 1));
}

void configured() {
    const Config clamped = configure(bounded<u32>, ELEMENTWISE, Request::for_items(1024).block(1024));
    EXPECT(clamped.verdict() == Verdict::Repaired && clamped.block().x == 128 && clamped.grid().x == 8);
    bounded<<<clamped.grid(), clamped.block(), clamped.smem()>>>(out);
    EXPECT(holds(1024, 1));
    const Config empty = configure(add, ELEMENTWISE, Request::for_items(0));
    EXPECT(empty.ok() && !empty.has_work());
    const Config sliced = configure(add_sliced, ELEMENTWISE.offset(Axis::X), Request::for_items(1ULL << 42).block(64));
    EXPECT(!sliced.ok() && !sliced.has_work() && has(sliced.rule(), "too-many-launches") && !left_an_error());
    // More contracts than are kept.
    for (u32 each = 1; each <= 32; ++each) {
        const Config config = configure(add, Contract().items_per_block(each), Request::for_items(each * 7).block(64));
        EXPECT(config.ok() && config.grid().x == 7);
    }
}

void declared() {
    const Request all = Request::for_items(COUNT).block(64);
    const auto toy = ANY_SIZE.lowered("max_grid.x", 10);
    const auto sliced = declare(add_sliced, ELEMENTWISE.offset(Axis::X));
    for (u64 round = 0; round < 2; ++round) {
        const Plan whole = ANY_SIZE.launch(all, nullptr, out, COUNT, 2);
        EXPECT(whole.verdict() == Verdict::Fits && whole.variant() == 0 && holds(COUNT, 2));
        // One slice, and in the second round from memory.
        EXPECT(sliced.launch(all.items(COUNT - 64 * round), nullptr, out, COUNT, 3).ok() &&
               holds(COUNT - 64 * round, 3));
        const Plan slices = toy.launch(all, nullptr, out, COUNT, 2);
        EXPECT(slices.variant() == 1 && slices.launch_count() == 7 && slices.launched() == 7 && holds(COUNT, 2));
    }
    EXPECT(has(toy.explain(all).message(), "adjusted[grid-dim]: launches 1 → 7"));
    const Plan kept = toy.plan(all);
    EXPECT(toy.execute(kept, nullptr, out, COUNT, 5).launched() == 7 && holds(COUNT, 5));
    EXPECT(is_error(ANY_SIZE.execute(kept, nullptr, out, COUNT, 5), "another kernel"));
    clear_cache();
    EXPECT(is_error(toy.execute(kept, nullptr, out, COUNT, 5), "clear_cache"));

    const auto strided = declare(add_strided, ELEMENTWISE.stride(Axis::X));
    const auto even = declare(add, ELEMENTWISE).named("even").needs("an even count", [](const Request& request) {
        return request.items().x % 2 == 0;
    });
    EXPECT(even.or_else(strided).launch(Request::for_items(999), nullptr, out, 999, 1).variant() == 1 && holds(999, 1));
    EXPECT(is_error(even.launch(Request::for_items(999), nullptr, out, 999, 1), "`even`: it needs an even count"));
    const Plan filled = strided.plan(Request::for_items(1ULL << 34).policy(GridPolicy::Fill));
    EXPECT(filled.ok() && filled.grid().x > 1 && filled.grid().x < 20000);

    const auto portable = declare(add, Contract()).also("rtx3090").also("mi300x");
    const int line = __LINE__ + 1;
    const Plan abroad = portable.launch(Request::for_grid(1 << 25).block(256), 0, out, 0, 1);
    EXPECT(is_refused(abroad, "threads-per-axis") && abroad.site().line == line && has(abroad.message(), "MI300X"));
    EXPECT(is_error(strided.also("mi300y").launch(all, nullptr, out, COUNT, 1), "mi300y"));
    EXPECT(is_error(declare(add, ELEMENTWISE.offset(Axis::X)).launch(all, nullptr, out, COUNT, 1),
                    "must be a warpfit::Slice"));
    EXPECT(is_error(declare(add_sliced, ELEMENTWISE).launch(all, nullptr, out, COUNT, 1), "must have an offset axis"));
    EXPECT(holds(0, 0));
}

// `explain` never answers from memory, and `plan` nearly always does.
void remembered() {
    const auto strided =
        declare(add_strided, Contract().items_per_thread({3, 2, 1}).stride(Axis::X).index_width(IndexWidth::U32));
    const auto summary = [](const Plan& plan) {
        return std::vector<u64>{static_cast<u64>(plan.verdict()),
                                plan.variant(),
                                plan.launch_count(),
                                plan.grid().x,
                                plan.grid().y,
                                plan.grid().z,
                                plan.block().x,
                                plan.smem(),
                                plan.ok() && strstr(plan.message(), "warning[")};
    };
    std::mt19937_64 random(1);
    const auto size = [&](u64 bits) { return random() >> (63 - random() % bits); };
    for (int round = 0; round < 3000; ++round) {
        const Dim3 work{size(36), round % 3 == 0 ? size(18) : 1, round % 7 == 0 ? size(4) : 1};
        Request request = round % 2 == 0 ? Request::for_items(work) : Request::for_grid(work);
        if (random() % 8 != 0) request = random() % 2 == 0 ? request.block(64) : request.num_warps(64);
        if (random() % 8 == 0) request = request.smem(1 << 14 << random() % 6);
        const auto& kernel = random() % 2 == 0 ? strided : ANY_SIZE;
        EXPECT(summary(kernel.plan(request)) == summary(kernel.explain(request)));
    }
}

void cooperative_and_clusters() {
    EXPECT(launch_cooperative(add, {16, 256}, out, COUNT, 1).ok() && holds(COUNT, 1));
    EXPECT(is_refused(launch_cooperative(add, {100000, 256}, out, COUNT, 1), "residency"));
    const auto waiting = declare(add_strided, ELEMENTWISE.stride(Axis::X).cooperative());
    const Plan resident = waiting.launch(Request::for_grid(100000).block(256), nullptr, out, COUNT, 1);
    EXPECT(resident.verdict() == Verdict::Repaired && resident.grid().x < 100000 && holds(COUNT, 1));

    const Request clustered = Request::for_items(4000).block(64).cluster(4);
    const Plan plan = ANY_SIZE.launch(clustered, nullptr, out, 4000, 1);
    if (!plan.ok()) {
        EXPECT(is_refused(plan, "cluster") && plan.limit() == 1);
        return;
    }
    EXPECT(plan.grid().x == 64 && holds(4000, 1));
    EXPECT(waiting.launch(clustered.items(1 << 28), nullptr, out, COUNT, 1).ok() && holds(COUNT, 1));
    EXPECT(has(configure(add, ELEMENTWISE, clustered).message(), "cannot hold a cluster"));
}

void captured() {
    GPU(Stream_t) stream = nullptr;
    GPU(Graph_t) graph = nullptr;
    GPU(GraphExec_t) replay = nullptr;
    size_t nodes = 0;
    RUNS(StreamCreate(&stream));
    // So that the queries happen during the capture too.
    clear_cache();
    RUNS(StreamBeginCapture(stream, GPU(StreamCaptureModeGlobal)));
    EXPECT(launch(add, {16, 256, 0, stream}, out, COUNT, 1).ok());
    EXPECT(is_refused(launch(add, {0, 256, 0, stream}, out, COUNT, 1), "empty-grid"));
    EXPECT(launch(through_shared, {64, 64, 60 << 10, stream}, out, 0).ok());
    EXPECT(ANY_SIZE.lowered("max_grid.x", 10).launch(Request::for_items(COUNT).block(64), stream, out, COUNT, 1).ok());
    const Status waiting = launch_cooperative(add, {1, 64, 0, stream}, out, 0, 1);
    EXPECT(waiting.ok() || (ON_HIP && is_error(waiting, "cannot capture")));
    RUNS(StreamEndCapture(stream, &graph));
    RUNS(GraphGetNodes(graph, nullptr, &nodes));
    EXPECT(nodes == 9 + waiting.launched() && holds(0, 0));
    RUNS(GraphInstantiateWithFlags(&replay, graph, 0));
    for (int round = 0; round < 2; ++round) RUNS(GraphLaunch(replay, stream));
    EXPECT(holds(COUNT, 6));
}

// Every thread starts at once with nothing cached, and they share out the GPUs.
void threads() {
    constexpr int THREADS = 8, ROUNDS = 50;
    int gpus = 0;
    RUNS(GetDeviceCount(&gpus));
    const Plan first = ANY_SIZE.plan(Request::for_items(1));
    if (gpus > 1) {
        RUNS(SetDevice(1));
        EXPECT(is_error(ANY_SIZE.execute(first, nullptr, out, 0, 1), "another kernel or GPU"));
        RUNS(SetDevice(0));
    }
    clear_cache();
    std::vector<std::thread> all(THREADS);
    for (int at = 0; at < THREADS; ++at) {
        all[static_cast<size_t>(at)] = std::thread([=] {
            RUNS(SetDevice(at % gpus));
            const u64 count = at % gpus == 0 ? COUNT : 0;
            for (int round = 0; round < ROUNDS; ++round) {
                EXPECT(launch(add, {16 + round, 256}, out, count, 1).ok());
                EXPECT(ANY_SIZE.execute(ANY_SIZE.plan(Request::for_items(COUNT)), nullptr, out, count, 1).ok());
            }
            RUNS(DeviceSynchronize());
        });
    }
    for (std::thread& thread : all) thread.join();
    EXPECT(holds(COUNT, static_cast<u32>(2 * ROUNDS * ((THREADS + gpus - 1) / gpus))));
}

void hooks() {
    for (const int blocks : {16, 8, 16}) puts(launch(add, {blocks, 256}, out, 0, 1).ok() ? "launched" : "refused");
    puts(launch(through_shared, {1, {1, 1, 128}}, out, 0).message());
    puts(ANY_SIZE.plan(Request::for_items(1ULL << 33).block(256)).message());
    RUNS(DeviceSynchronize());
}

}  // namespace

int main(int argc, char** argv) {
    const char* mode = argc > 1 ? argv[1] : "";
    has_results = !*mode;
    RUNS(Malloc(&out, COUNT * sizeof *out));
    RUNS(Memset(out, 0, COUNT * sizeof *out));
    if (strcmp(mode, "--hooks") == 0) {
        hooks();
    } else {
        for (const auto test : {checked, errors, shared_memory, configured, declared, remembered,
                                cooperative_and_clusters, captured, threads})
            test();
    }
    printf("failures: %d\n", failures);
    return failures != 0;
}
