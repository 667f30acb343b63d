/* Each thread's memory of plans by the region, which the launcher shares with the Rust backends.
 * It is no part of the public interface. */
#pragma once

#include <warpfit/planner.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A silent and repeatable answer to one request, and something of the caller's. */
typedef struct warpfit_detail_answer {
    const void *note;
    int verdict;
} warpfit_detail_answer;

/* Remembers `outcome` for the requests that the planner treats as it does `request`, if it is one
 * launch. `serial` and `place` stand for the planner and the kernel, and a policy for its address.
 * Returns whether it did. */
int warpfit_detail_remember(uint64_t serial, uint64_t place, const warpfit_planner *planner,
                            const warpfit_request *request, const warpfit_outcome *outcome,
                            warpfit_detail_answer answer);

/* Fills `outcome` from that memory. The note is NULL if it has nothing. No pointer may be NULL, and
 * each struct must be this release's. */
warpfit_detail_answer warpfit_detail_recall(uint64_t serial, uint64_t place, const warpfit_request *request,
                                            warpfit_outcome *outcome);

#ifdef __cplusplus
}
#endif
