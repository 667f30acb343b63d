/* A failed expectation is printed and counted, and the test goes on. */
#pragma once

#include <stdio.h>
#include <string.h>

static int failures;

static inline void expect(int holds, const char *what, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: expected %s\n", file, line, what);
    __atomic_add_fetch(&failures, 1, __ATOMIC_RELAXED);
}

#define EXPECT(...) expect((__VA_ARGS__) ? 1 : 0, #__VA_ARGS__, __FILE__, __LINE__)

static inline int has(const char *text, const char *part) {
    if (strstr(text, part)) return 1;
    fprintf(stderr, "no \"%s\" in: %s\n", part, text);
    return 0;
}
