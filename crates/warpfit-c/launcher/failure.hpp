// Puts failures into a status.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include <warpfit/detail/library.hpp>

namespace warpfit::detail {

// The status then owns both.
inline void say(State& status, warpfit_report* report, char* text) {
    if (status.words != nullptr) release(status.words);
    status.words = new Words{report, text, 1};
}

// A failure that no rule is behind. Returns false, for its caller to return.
[[gnu::cold, gnu::noinline]] inline bool fail(State& status, const char* kernel, const char* cause,
                                              const char* more = "") {
    status.ok = false;
    status.verdict = WARPFIT_ERROR;
    char* text = nullptr;
    const Site site = status.site;
    if (asprintf(&text, "cannot launch `%s` at %s:%d\n%s%s", kernel, site.file, site.line, cause, more) < 0)
        text = nullptr;
    say(status, nullptr, text);
    return false;
}

[[gnu::cold, gnu::noinline]] inline bool fail(State& status, const char* kernel, const char* step,
                                              const Runtime& runtime, int error) {
    char words[256];
    snprintf(words, sizeof words, " failed: %s (code %d)", runtime.describe(error), error);
    status.runtime_error = error;
    status.set_last_error = true;
    return fail(status, kernel, step, words);
}

// For an error of the planner that names no launch. It frees the report.
[[gnu::cold, gnu::noinline]] inline bool fail(State& status, const char* kernel, warpfit_report* report) {
    fail(status, kernel, report != nullptr ? report->text : "");
    warpfit_report_free(report);
    return false;
}

// A plain launch that fails leaves an error for the program's next check, and so does a refused one.
inline void leave_last_error(Here here, State& status) {
    if (status.ok) return;
    if (status.runtime_error == 0) here.runtime->set_last_error(true);
    status.set_last_error = true;
}

}  // namespace warpfit::detail
