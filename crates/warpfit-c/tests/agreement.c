/* Answers the requests on its standard input, for tests/tests/cpp_interface.rs to compare with Rust's. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <warpfit/planner.h>

#include "../launcher/regions.h"

enum { MOST_VARIANTS = 3, MOST_WORDS = 512, LISTED_SLICES = 40 };

static char words[MOST_WORDS][32];
static size_t words_used;
static int covering, recalls;

/* The next word, or NULL for "-". It lasts until the next case. */
static const char *word(void) {
    if (words_used == MOST_WORDS || scanf("%31s", words[words_used]) != 1) exit(2);
    const char *read = words[words_used++];
    return strcmp(read, "-") == 0 ? NULL : read;
}

static uint64_t number(void) {
    const char *digits = word();
    if (!digits) exit(2);
    return strtoull(digits, NULL, 10);
}

/* Reads "-", or "+" and `count` numbers. */
static uint64_t stated(uint64_t bit, uint64_t *numbers, int count) {
    if (!word()) return 0;
    for (int at = 0; at < count; ++at) numbers[at] = number();
    return bit;
}

static warpfit_kernel *read_kernel(void) {
    const char *name = word();
    warpfit_facts facts = {.size = sizeof facts};
    facts.stated |= stated(WARPFIT_REGISTERS, &facts.registers, 1);
    facts.stated |= stated(WARPFIT_STATIC_SMEM, &facts.static_smem, 1);
    facts.stated |= stated(WARPFIT_MAX_THREADS, &facts.max_threads, 1);
    facts.stated |= stated(WARPFIT_PARAM_BYTES, &facts.param_bytes, 1);
    facts.stated |= stated(WARPFIT_REQUIRED_BLOCK, facts.required_block, 3);
    facts.stated |= stated(WARPFIT_REQUIRED_CLUSTER, facts.required_cluster, 3);
    facts.large_clusters = number();
    facts.arch = word();

    warpfit_contract contract = {.size = sizeof contract};
    for (int axis = 0; axis < 3; ++axis) {
        contract.mapping[axis] = word();
        contract.items[axis] = number();
        contract.indexing[axis] = word();
    }
    contract.stated |= stated(WARPFIT_GRANULE, contract.granule, 3);
    contract.stated |= stated(WARPFIT_SMEM, contract.smem, 3);
    contract.block_rule = word();
    contract.block_axis = word();
    contract.index_width = word();
    contract.lanes = number();
    contract.cooperative = number();
    contract.no_bounds_check = number();
    for (int at = 0; at < 16; ++at) contract.block_sizes[at] = number();
    return warpfit_kernel_new(name, &facts, &contract, NULL);
}

static warpfit_request read_request(const warpfit_kernel *kernel) {
    warpfit_request request = {.size = sizeof request, .kernel = kernel};
    request.stated |= stated(WARPFIT_GRID, request.grid, 3);
    request.stated |= stated(WARPFIT_ITEMS, request.items, 3);
    request.stated |= stated(WARPFIT_BLOCK, request.block, 3);
    request.stated |= stated(WARPFIT_NUM_WARPS, &request.num_warps, 1);
    request.stated |= stated(WARPFIT_ROW_LEN, &request.row_len, 1);
    request.stated |= stated(WARPFIT_SMEM, &request.smem, 1);
    request.stated |= stated(WARPFIT_CLUSTER, request.cluster, 3);
    request.policy = word();
    for (const char *rule = word(); rule; rule = word()) request.allowed |= warpfit_rule_bit(rule);
    return request;
}

static void print_size(const char *name, const uint64_t *size) {
    printf(" %s %" PRIu64 " %" PRIu64 " %" PRIu64, name, size[0], size[1], size[2]);
}

static void print_slice(const warpfit_outcome *outcome, uint64_t index) {
    uint64_t grid[3], offset[3];
    if (warpfit_slice(outcome, index, grid, offset) != 0) exit(3);
    print_size("grid", grid);
    print_size("at", offset);
}

static void print_answer(int verdict, const warpfit_outcome *outcome, warpfit_report *report) {
    printf("verdict %d launches %" PRIu64, verdict, outcome->launch_count);
    if (outcome->launch_count != 0 || verdict == WARPFIT_RECOMPILE) {
        printf(" variant %" PRIu64 " warps %" PRIu64 " smem %" PRIu64, outcome->variant, outcome->num_warps,
               outcome->smem);
        print_size("whole", outcome->grid);
        print_size("block", outcome->block);
    }
    if (outcome->launch_count != 0) {
        print_size("cluster", outcome->cluster);
        printf(" cooperative %d", (outcome->flags & WARPFIT_COOPERATIVE) != 0);
        for (uint64_t index = 0; index < outcome->launch_count && index < LISTED_SLICES; ++index)
            print_slice(outcome, index);
        print_slice(outcome, outcome->launch_count - 1);
    }
    uint64_t unchecked = 0;
    for (size_t at = 0; report && at < report->count; ++at) {
        const warpfit_finding *it = report->findings[at];
        printf(" | %s %s %" PRIu64 " %" PRIu64 " %s;%s;%s", it->kind, it->rule, it->requested, it->limit, it->message,
               it->help, it->device);
        if (strcmp(it->kind, "unchecked") == 0) unchecked |= warpfit_rule_bit(it->rule);
    }
    if (unchecked != outcome->unchecked) exit(4);
    putchar('\n');
    warpfit_report_free(report);
}

/* Holds the library to what WARPFIT_COVERS_SMALLER promises. */
static void try_smaller(const warpfit_planner *planner, warpfit_request request, const warpfit_outcome *larger) {
    if (!(larger->flags & WARPFIT_COVERS_SMALLER)) return;
    for (uint64_t divisor = 1; divisor < 40; ++divisor) {
        warpfit_outcome expected = *larger, found = {.size = sizeof found};
        request.grid[divisor % 3] -= request.grid[divisor % 3] / (2 + divisor % 5);
        expected.smem = request.smem /= 2;
        for (int axis = 0; axis < 3; ++axis) expected.grid[axis] = expected.slice_grid[axis] = request.grid[axis];
        const int verdict = warpfit_check(planner, &request, NULL, 0, &found, NULL);
        if (verdict != WARPFIT_FITS || memcmp(&found, &expected, sizeof found) != 0) exit(5);
    }
    ++covering;
}

/* What the launcher recalls of other sizes is what the planner says of them. */
static void try_others(uint64_t serial, const warpfit_planner *planner, warpfit_request *variants, size_t count,
                       const warpfit_outcome *first, int verdict) {
    const warpfit_detail_answer answer = {planner, verdict};
    if (verdict < 0 || !(first->flags & WARPFIT_SILENT) || first->variant != 0 || variants->max_launches > 1 ||
        !warpfit_detail_remember(serial, 0, planner, variants, first, answer))
        return;
    uint64_t *work = variants->stated & WARPFIT_ITEMS ? variants->items : variants->grid;
    for (uint64_t step = 0; step < 40; ++step) {
        warpfit_outcome recalled, found = {.size = sizeof found};
        uint64_t *size = &work[step % 4 % 3];
        *size = step % 3 == 0 ? *size + *size / 2 : *size - *size / (2 + step % 5);
        if (step % 8 == 7) variants->smem /= 2;
        const warpfit_detail_answer known = warpfit_detail_recall(serial, 0, variants, &recalled);
        if (known.note == NULL) continue;
        if (known.note != planner || known.verdict != warpfit_plan(planner, variants, count, NULL, 0, &found, NULL) ||
            memcmp(&found, &recalled, sizeof found) != 0)
            exit(7);
        ++recalls;
    }
}

int main(void) {
    for (uint64_t cases = number(); cases > 0; --cases) {
        words_used = 0;
        warpfit_planner *planner = warpfit_planner_named(word(), NULL);
        for (const char *also = word(); also; also = word()) warpfit_planner_also(planner, also, NULL);
        for (const char *limit = word(); limit; limit = word()) warpfit_planner_lower(planner, limit, number(), NULL);

        warpfit_kernel *kernels[MOST_VARIANTS];
        warpfit_request variants[MOST_VARIANTS];
        const uint64_t count = number();
        if (count == 0 || count > MOST_VARIANTS) exit(2);
        for (uint64_t at = 0; at < count; ++at) {
            kernels[at] = read_kernel();
            variants[at] = read_request(kernels[at]);
        }

        warpfit_outcome outcome = {.size = sizeof outcome};
        warpfit_report *report = NULL;
        int verdict = warpfit_check(planner, variants, __FILE__, __LINE__, &outcome, &report);
        print_answer(verdict, &outcome, report);
        try_smaller(planner, *variants, &outcome);
        verdict = warpfit_plan(planner, variants, count, __FILE__, __LINE__, &outcome, &report);
        print_answer(verdict, &outcome, report);
        try_others(cases, planner, variants, count, &outcome, verdict);

        for (uint64_t at = 0; at < count; ++at) warpfit_kernel_free(kernels[at]);
        warpfit_planner_free(planner);
    }
    return covering > 10 && recalls > 1000 ? 0 : 6;
}
