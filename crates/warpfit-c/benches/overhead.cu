// The host time of a launch through the header, over that of chevrons. The ways take turns, and each
// ratio is the median of the rounds' ratios.
#include <algorithm>
#include <chrono>
#include <vector>

#include <warpfit/launch.hpp>

#ifdef __HIP__
#define GPU(name) hip##name
#else
#define GPU(name) cuda##name
#endif

using namespace warpfit;

__global__ void tiny(float* out, u64 count) {
    if (count == 0) *out = 0;
}

namespace {

constexpr size_t ROUNDS = 500;
constexpr unsigned LAUNCHES = 200;
constexpr Contract CONTRACT = Contract().items_per_thread(1).stride(Axis::X).block(BlockRule::AnyWarps);
const auto DECLARED = declare(tiny, CONTRACT);
const auto CAPPED = DECLARED.lowered("max_grid.x", 2);

GPU(Stream_t) stream;
float* out;
Plan kept;
u64 fresh;

// Eight sizes that recur, as in the steps of a model.
u64 recurring(unsigned turn) { return u64{256} * (1 + turn % 8); }
// The same grids from sizes that do not recur for 2,048 launches.
u64 changing(unsigned turn) { return recurring(turn) - fresh++ / 8 % 256; }
Request blocks_of(unsigned threads, unsigned turn) { return Request::for_items(changing(turn)).block(threads); }

void chevrons(unsigned turn) { tiny<<<1 + turn % 8, 256, 0, stream>>>(out, 1); }
void checked(unsigned turn) { launch(tiny, {1 + turn % 8, 256, 0, stream}, out, 1).abort_if_failed(); }
void planned(unsigned turn) {
    DECLARED.launch(Request::for_items(recurring(turn)).block(256), stream, out, 1).abort_if_failed();
}
void planned_open(unsigned turn) {
    DECLARED.launch(Request::for_items(recurring(turn)), stream, out, 1).abort_if_failed();
}
void planned_anew(unsigned turn) { DECLARED.launch(blocks_of(256, turn), stream, out, 1).abort_if_failed(); }
void clamped_anew(unsigned turn) { DECLARED.launch(blocks_of(2048, turn), stream, out, 1).abort_if_failed(); }
void capped_anew(unsigned turn) { CAPPED.launch(blocks_of(256, turn), stream, out, 1).abort_if_failed(); }
void open_anew(unsigned turn) { DECLARED.launch(Request::for_items(changing(turn)), stream, out, 1).abort_if_failed(); }
void executed(unsigned) { DECLARED.execute(kept, stream, out, 1).abort_if_failed(); }
void configured(unsigned turn) {
    const Config config = configure(tiny, CONTRACT, Request::for_items(recurring(turn)).block(256));
    config.abort_if_failed();
    tiny<<<config.grid(), config.block(), config.smem(), stream>>>(out, 1);
}

struct Way {
    const char* name;
    void (*launch)(unsigned turn);
    std::vector<double> times;
};

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

}  // namespace

int main() {
    if (GPU(StreamCreate)(&stream) != GPU(Success) || GPU(Malloc)(&out, sizeof *out) != GPU(Success)) return 1;
    kept = DECLARED.plan(Request::for_items(1024).block(256));
    kept.abort_if_failed();
    std::vector<Way> ways = {
        {"chevrons", chevrons, {}},
        {"chevrons again", chevrons, {}},
        {"checked", checked, {}},
        {"configured, then chevrons", configured, {}},
        {"planned", planned, {}},
        {"planned, with an open block", planned_open, {}},
        {"planned, each size new", planned_anew, {}},
        {"open, each size new", open_anew, {}},
        {"clamped, each size new", clamped_anew, {}},
        {"capped, each size new", capped_anew, {}},
        {"a plan that is kept", executed, {}},
    };
    for (size_t round = 0; round < ROUNDS; ++round) {
        for (size_t at = 0; at < ways.size(); ++at) {
            Way& way = ways[(at + round) % ways.size()];
            const auto start = std::chrono::steady_clock::now();
            for (unsigned turn = 0; turn < LAUNCHES; ++turn) way.launch(turn);
            const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
            way.times.push_back(time.count() / LAUNCHES);
            if (GPU(StreamSynchronize)(stream) != GPU(Success)) return 1;
        }
    }
    for (const Way& way : ways) {
        std::vector<double> ratios(ROUNDS);
        for (size_t round = 0; round < ROUNDS; ++round) ratios[round] = way.times[round] / ways[0].times[round];
        printf("%-28s %6.0f ns  %.3f\n", way.name, median(way.times), median(ratios));
    }
    return 0;
}
