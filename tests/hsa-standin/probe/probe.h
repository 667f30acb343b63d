// Questions the real HIP runtime, running on the HSA stand-in.
//
//   probe selftest     check that memory, streams, events and launches work
//   probe attributes   CSV of device attributes
//   probe verdicts     CSV of launch results at the limits
//   probe occupancy    CSV of occupancy results
#pragma once

#define _GNU_SOURCE
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hip_abi.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define FAIL(format, ...) \
  (fprintf(stderr, __FILE__ ":%d: " format "\n", __LINE__, __VA_ARGS__), exit(1))
#define REQUIRE(condition) ((condition) ? (void)0 : FAIL("failed: %s", #condition))
#define HIP(call)                                    \
  do {                                               \
    int error = (call);                              \
    if (error) FAIL("%s returned %d", #call, error); \
  } while (0)

static const char *const kernels[] = {
    "plain", "bounds256", "lds4k", "lds20k", "lds32k", "lds64k", "v64",  "v65",
    "v72",   "v73",       "v80",   "v81",    "v96",    "v97",    "v128", "v129",
    "v168",  "v169",      "v256",  "s90",    "s100",   "v64a64", "v256a256"};

typedef struct { char *bytes; size_t size; } Code;

typedef struct {
  size_t count;  // user dispatches seen; the other fields describe the last
  dim3 workgroup, grid;
  uint32_t lds;
  uint8_t kernarg[12];
} Dispatches;

extern char arch[32], log_path[];
extern Code code;
extern Handle module;
extern float *out_argument;
extern unsigned n_argument;
extern void *arguments[];

Code compile(const char *target);
Handle function(const char *name);
int function_attribute(Handle kernel, int attribute);
int launch_plain(Handle stream);
void load_kernels(void);
Dispatches take_dispatches(void);

void selftest(void), attributes(void), verdicts(void), occupancy(void);
