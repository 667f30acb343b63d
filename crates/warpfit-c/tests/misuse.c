/* Null pointers, absurd sizes and structs of other releases, through the C interface. */
#include <stdlib.h>

#include <warpfit/planner.h>

#include "expect.h"

static warpfit_report *report;
static warpfit_planner *planner;
static warpfit_kernel *kernel;
static warpfit_outcome outcome = {.size = sizeof outcome};

/* Whether the last report has `part`. It frees the report. */
static int said(const char *part) {
    const int found = report && has(report->text, part);
    warpfit_report_free(report);
    report = NULL;
    return found;
}

static warpfit_request legal(void) {
    const warpfit_request request = {.size = sizeof request,
                                     .kernel = kernel,
                                     .stated = WARPFIT_GRID | WARPFIT_BLOCK,
                                     .grid = {8, 1, 1},
                                     .block = {64, 1, 1}};
    return request;
}

/* Whether both verbs give an error that has `part`, and leave nothing to launch. */
static int is_error(const warpfit_request *request, const char *part) {
    outcome.launch_count = 1;
    return warpfit_check(planner, request, NULL, 0, &outcome, &report) == WARPFIT_ERROR && said(part) &&
           warpfit_plan(planner, request, 1, NULL, 0, &outcome, &report) == WARPFIT_ERROR && said(part) &&
           warpfit_plan(planner, request, 1, NULL, 0, &outcome, NULL) == WARPFIT_ERROR && outcome.launch_count == 0;
}

static void null_pointers(void) {
    warpfit_request request = legal();
    uint64_t three[3];
    EXPECT(!warpfit_planner_named(NULL, &report) && said("the device is NULL"));
    EXPECT(!warpfit_planner_named(NULL, NULL));
    EXPECT(!warpfit_planner_live(NULL, &report) && said("the warpfit_device is NULL"));
    EXPECT(warpfit_planner_also(NULL, "h100", &report) == WARPFIT_ERROR && said("the planner is NULL"));
    EXPECT(warpfit_planner_also(planner, NULL, &report) == WARPFIT_ERROR && said("NULL"));
    EXPECT(warpfit_planner_lower(planner, NULL, 1, &report) == WARPFIT_ERROR && said("NULL"));
    EXPECT(!warpfit_kernel_new(NULL, NULL, NULL, &report) && said("name is NULL"));
    EXPECT(warpfit_check(NULL, &request, NULL, 0, &outcome, &report) == WARPFIT_ERROR && said("the planner is NULL"));
    EXPECT(warpfit_check(planner, &request, NULL, 0, NULL, &report) == WARPFIT_ERROR && said("outcome is NULL"));
    EXPECT(is_error(NULL, "the warpfit_request is NULL"));
    EXPECT(warpfit_plan(planner, &request, 1, NULL, 0, &outcome, NULL) == WARPFIT_FITS);
    EXPECT(warpfit_slice(&outcome, 0, three, three) == 0);
    EXPECT(warpfit_slice(NULL, 0, three, three) == WARPFIT_ERROR);
    EXPECT(warpfit_slice(&outcome, 0, NULL, three) == WARPFIT_ERROR);
    EXPECT(warpfit_slice(&outcome, 0, three, NULL) == WARPFIT_ERROR);
    request.allowed = warpfit_rule_bit(NULL);
    EXPECT(is_error(&request, "unknown name"));
    request.kernel = NULL;
    EXPECT(is_error(&request, "kernel is NULL"));
    warpfit_planner_free(NULL);
    warpfit_kernel_free(NULL);
    warpfit_report_free(NULL);
}

static void absurd_sizes(void) {
    warpfit_request request = legal();
    const size_t sizes[] = {0, 8, sizeof request - 8, sizeof request + 1, 1 << 20, SIZE_MAX};
    for (size_t at = 0; at < sizeof sizes / sizeof *sizes; ++at) {
        request.size = sizes[at];
        EXPECT(is_error(&request, "set it to its sizeof"));
    }
    request = legal();
    EXPECT(warpfit_plan(planner, &request, 0, NULL, 0, &outcome, &report) == WARPFIT_ERROR && said("0 variants"));
    EXPECT(warpfit_plan(planner, &request, SIZE_MAX, NULL, 0, &outcome, &report) == WARPFIT_ERROR && said("variants"));
    warpfit_outcome unsized = {0};
    EXPECT(warpfit_check(planner, &request, NULL, 0, &unsized, &report) == WARPFIT_ERROR && said("sizeof"));

    memset(request.grid, 0xff, sizeof request.grid);
    memset(request.block, 0xff, sizeof request.block);
    EXPECT(warpfit_plan(planner, &request, 1, "a.c", 7, &outcome, &report) == WARPFIT_FAILS);
    EXPECT(report->findings[0]->requested == UINT64_MAX && said("cannot launch `k` at a.c:7"));

    uint64_t three[3];
    warpfit_outcome forged = {.size = sizeof forged, .launch_count = UINT64_MAX};
    EXPECT(warpfit_slice(&forged, 5, three, three) == WARPFIT_ERROR);
    memset(forged.slice_grid, 0xff, sizeof forged.slice_grid);
    EXPECT(warpfit_slice(&forged, 5, three, three) == WARPFIT_ERROR);

    /* What no GPU could report gives way to the architecture's limits, with a word. */
    warpfit_device device;
    memset(&device, 0xff, sizeof device);
    device.size = sizeof device;
    device.name = NULL;
    const char *archs[] = {"sm_90", "gfx942", "gfx1100"};
    for (size_t at = 0; at < 3; ++at) {
        device.arch = archs[at];
        warpfit_planner *corrected = warpfit_planner_live(&device, &report);
        EXPECT(corrected && said("implausible"));
        warpfit_planner_free(corrected);
    }
    EXPECT(warpfit_planner_lower(planner, "max_grid.x", 0, &report) == WARPFIT_ERROR && said("must be 1 to"));
}

static void wrong_words(void) {
    EXPECT(!warpfit_planner_named("mi300y", &report) && said("mi300x"));
    EXPECT(!warpfit_planner_named("\xff", &report) && said("UTF-8"));
    EXPECT(warpfit_planner_lower(planner, "max_grid", 3, &report) == WARPFIT_ERROR && said("unknown limit"));
    const warpfit_contract contract = {.size = sizeof contract, .indexing = {"strides"}};
    EXPECT(!warpfit_kernel_new("k", NULL, &contract, &report) && said("use one of direct, stride"));
    warpfit_request request = legal();
    request.policy = "sometimes";
    EXPECT(is_error(&request, "unknown grid policy"));
    request = legal();
    request.stated |= WARPFIT_NUM_WARPS;
    EXPECT(is_error(&request, "not both"));
}

static void newer_programs(void) {
    struct {
        warpfit_request request;
        uint64_t added;
    } variants[2] = {{legal(), 0}, {legal(), 0}};
    struct {
        warpfit_outcome outcome;
        uint64_t added;
    } longer = {{.size = sizeof longer}, 9};
    variants[0].request.size = variants[1].request.size = sizeof *variants;
    variants[0].request.unmet_need = "luck";
    EXPECT(warpfit_plan(planner, &variants->request, 2, NULL, 0, &longer.outcome, NULL) == WARPFIT_REPAIRED);
    EXPECT(longer.outcome.variant == 1 && longer.outcome.size == sizeof longer && longer.added == 0);
    variants[0].added = 1;
    EXPECT(is_error(&variants->request, "does not know"));
    warpfit_request request = legal();
    request.stated |= (uint64_t)1 << 40;
    EXPECT(is_error(&request, "does not know"));
}

int main(void) {
    planner = warpfit_planner_named("mi300x", NULL);
    kernel = warpfit_kernel_new("k", NULL, NULL, NULL);
    null_pointers();
    absurd_sizes();
    wrong_words();
    newer_programs();
    warpfit_kernel_free(kernel);
    warpfit_planner_free(planner);
    return failures != 0;
}
