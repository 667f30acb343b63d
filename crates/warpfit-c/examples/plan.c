/* Prints the warps that 32 become on an MI300X. It needs no GPU. */
#include <inttypes.h>
#include <stdio.h>

#include <warpfit/planner.h>

int main(void) {
    /* The kernel is right for any power of two of warps, and each block takes one row. */
    const warpfit_contract contract = {
        .size = sizeof contract,
        .mapping = {"per-block"},
        .items = {1},
        .block_rule = "pow2-warps",
    };
    warpfit_report *report = NULL;
    warpfit_planner *planner = warpfit_planner_named("mi300x", &report);
    warpfit_kernel *kernel = planner ? warpfit_kernel_new("softmax", NULL, &contract, &report) : NULL;

    const warpfit_request request = {
        .size = sizeof request,
        .kernel = kernel,
        .stated = WARPFIT_GRID | WARPFIT_NUM_WARPS,
        .grid = {4096, 1, 1},
        .num_warps = 32,
    };
    warpfit_outcome outcome = {.size = sizeof outcome};
    const int failed = !kernel || warpfit_plan(planner, &request, 1, __FILE__, __LINE__, &outcome, &report) < 0;
    if (failed) {
        fprintf(stderr, "%s\n", report->text);
    } else {
        printf("%" PRIu64 "\n", outcome.num_warps);
    }

    warpfit_report_free(report);
    warpfit_kernel_free(kernel);
    warpfit_planner_free(planner);
    return failed;
}
