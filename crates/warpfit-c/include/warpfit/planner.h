/* warpfit's planner, for C and any language that can call it. It calls no GPU runtime.
 *
 * A struct starts with its `size`: set that to its sizeof, and zero what you do not state. Later
 * releases add fields at the end, so programs and libraries of different releases work together.
 * Rules and other keywords are strings, as the command line has them; NULL is the default.
 *
 * Each function that takes `report` sets it, unless it is NULL, to NULL or to something to pass to
 * warpfit_report_free. Threads can share planners and kernels that none of them changes or frees.
 */
#ifndef WARPFIT_PLANNER_H
#define WARPFIT_PLANNER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Reports ---- */

typedef struct warpfit_finding {
    size_t size;
    const char *kind; /* "violation", "warning", "adjustment" or "unchecked", so far */
    const char *rule; /* such as "grid-dim" */
    const char *message;
    /* Of a violation, else "" and 0. The numbers stop at UINT64_MAX. */
    const char *help;
    const char *device;
    uint64_t requested;
    uint64_t limit;
} warpfit_finding;

typedef struct warpfit_report {
    size_t size;
    const char *text; /* all of it, for people */
    size_t count;
    const warpfit_finding *const *findings; /* violations come first */
} warpfit_report;

void warpfit_report_free(warpfit_report *report);

/* The rule's bit in `allowed` and `unchecked`. Do not store it: it may differ between releases.
 * An unknown name gets a bit that makes a request an error. */
uint64_t warpfit_rule_bit(const char *rule);

/* ---- Planners ---- */

typedef struct warpfit_planner warpfit_planner;

/* What CUDA or HIP says of a device, uncorrected. */
typedef struct warpfit_device {
    size_t size;
    const char *name;
    const char *arch; /* "sm_90", or HIP's gcnArchName */
    uint64_t lanes;
    uint64_t max_threads_per_block;
    uint64_t max_block[3];
    uint64_t max_grid[3];
    uint64_t smem_per_block;
    uint64_t sm_count;
    uint64_t max_threads_per_sm;
    uint64_t cooperative;
    /* The rest is read for NVIDIA's GPUs only. */
    uint64_t smem_per_block_opt_in;
    uint64_t reserved_smem_per_block;
    uint64_t smem_per_sm;
    uint64_t max_blocks_per_sm;
    uint64_t registers_per_sm;
    uint64_t clusters;
    uint64_t driver_version;
} warpfit_device;

/* For a device of the catalogue, such as "mi300x", or of a device file. NULL on an error. */
warpfit_planner *warpfit_planner_named(const char *device, warpfit_report **report);

/* For a live device. WARPFIT_ALSO and WARPFIT_RECORD apply to it. NULL on an error. */
warpfit_planner *warpfit_planner_live(const warpfit_device *device, warpfit_report **report);

/* Also judges each request on the named device. Returns 0 or WARPFIT_ERROR. */
int warpfit_planner_also(warpfit_planner *planner, const char *device, warpfit_report **report);

/* Lowers a limit of a device file, such as "max_threads_per_launch" or "max_grid.y", so that
 * repairs run on little data. Returns 0 or WARPFIT_ERROR. */
int warpfit_planner_lower(warpfit_planner *planner, const char *limit, uint64_t value,
                          warpfit_report **report);

void warpfit_planner_free(warpfit_planner *planner);

/* ---- Kernels ---- */

typedef struct warpfit_kernel warpfit_kernel;

/* Bits of a struct's `stated`, each named for its field: the numbers whose zero is a value like any other. */
enum warpfit_stated {
    WARPFIT_GRID = 1,
    WARPFIT_ITEMS = 2,
    WARPFIT_BLOCK = 4,
    WARPFIT_NUM_WARPS = 8,
    WARPFIT_ROW_LEN = 16,
    WARPFIT_SMEM = 32,
    WARPFIT_CLUSTER = 64,
    WARPFIT_GRANULE = 128,
    WARPFIT_REGISTERS = 256,
    WARPFIT_MAX_THREADS = 512,
    WARPFIT_PARAM_BYTES = 1024,
    WARPFIT_TENSOR_MEMORY = 2048,
    WARPFIT_STACK_BYTES = 4096,
    WARPFIT_STATIC_SMEM = 8192,
    WARPFIT_REQUIRED_BLOCK = 16384,
    WARPFIT_REQUIRED_CLUSTER = 32768
};

/* What the runtime or the binary says of a kernel. What is not stated is reported as unchecked. */
typedef struct warpfit_facts {
    size_t size;
    uint64_t stated;
    uint64_t registers;   /* WARPFIT_REGISTERS: of one thread */
    uint64_t static_smem; /* WARPFIT_STATIC_SMEM */
    uint64_t max_threads; /* WARPFIT_MAX_THREADS: the launch bounds */
    uint64_t param_bytes; /* WARPFIT_PARAM_BYTES */
    uint64_t required_block[3];   /* WARPFIT_REQUIRED_BLOCK */
    uint64_t required_cluster[3]; /* WARPFIT_REQUIRED_CLUSTER */
    uint64_t large_clusters;
    const char *arch;
    /* Optional, for a cooperative kernel: asks the runtime what is resident. `cluster` is NULL if
     * there is none. Returns 0, or the runtime's error. Any thread that plans may call it. */
    int (*count_resident)(void *context, const uint64_t *block, uint64_t smem,
                          const uint64_t *cluster, uint64_t *blocks_per_sm, uint64_t *clusters);
    void *context;
    uint64_t tensor_memory; /* WARPFIT_TENSOR_MEMORY: in columns */
    uint64_t stack_bytes;   /* WARPFIT_STACK_BYTES: of one thread */
    uint64_t logical_lanes; /* 32 if it was built with cuda_on_amd.h, or else 0 */
} warpfit_facts;

/* What a kernel tolerates. All zeros allow no repair. */
typedef struct warpfit_contract {
    size_t size;
    uint64_t stated;
    const char *mapping[3]; /* "per-thread" or "per-block" with `items`, or "per-block-row" */
    uint64_t items[3];
    const char *indexing[3]; /* "direct", "stride" or "offset" */
    uint64_t granule[3];     /* WARPFIT_GRANULE */
    const char *block_rule;  /* "fixed", "any", "any-warps", "pow2-threads", "pow2-warps" or "recompile" */
    const char *block_axis;  /* "x", "y" or "z" */
    const char *index_width; /* "i32", "u32" or "u64" */
    uint64_t smem[3];        /* WARPFIT_SMEM: bytes for any block, each warp and each thread */
    uint64_t lanes;          /* the warp size that the code assumes; UINT64_MAX for any */
    uint64_t cooperative;
    uint64_t no_bounds_check; /* the blocks must cover the items exactly */
    uint64_t block_sizes[16]; /* the only counts of threads, then zeros; with no rule, it is "any" */
} warpfit_contract;

/* `facts` and `contract` may be NULL. All is copied. NULL on an error. */
warpfit_kernel *warpfit_kernel_new(const char *name, const warpfit_facts *facts,
                                   const warpfit_contract *contract, warpfit_report **report);

void warpfit_kernel_free(warpfit_kernel *kernel);

/* ---- Checking and planning ---- */

typedef struct warpfit_request {
    size_t size;
    const warpfit_kernel *kernel;
    uint64_t stated;
    uint64_t grid[3];    /* WARPFIT_GRID; an unused axis is 1 */
    uint64_t items[3];   /* WARPFIT_ITEMS */
    uint64_t block[3];   /* WARPFIT_BLOCK */
    uint64_t num_warps;  /* WARPFIT_NUM_WARPS, in place of the block */
    uint64_t row_len;    /* WARPFIT_ROW_LEN */
    uint64_t smem;       /* WARPFIT_SMEM: dynamic shared memory */
    uint64_t cluster[3]; /* WARPFIT_CLUSTER */
    const char *policy;  /* "overflow-only", "always", "fill" or "never" */
    uint64_t allowed;    /* the policy rules that are switched off */
    const char *unmet_need; /* if set, the variant is passed over for want of it */
    uint64_t max_launches;  /* read from the first variant; 1 forbids slices */
} warpfit_request;

/* Later releases may add verdicts. */
enum warpfit_verdict {
    WARPFIT_FITS = 0,
    WARPFIT_REPAIRED = 1,
    WARPFIT_EMPTY = 2,
    WARPFIT_FAILS = -1,
    WARPFIT_UNKNOWN = -2,
    WARPFIT_RECOMPILE = -3, /* compile for the outcome's `num_warps`, then plan again */
    WARPFIT_ERROR = -4      /* the call has no meaning, or a file or a callback failed */
};

enum warpfit_flag {
    WARPFIT_COOPERATIVE = 1,
    /* There is neither a failure nor a warning to report. */
    WARPFIT_SILENT = 2,
    /* The same call may be answered from the caller's memory: nothing records it. */
    WARPFIT_REPEATABLE = 4,
    /* So may a check with less shared memory, or with a smaller grid that is above zero. */
    WARPFIT_COVERS_SMALLER = 8
};

/* Make exactly `launch_count` launches. Their sizes all fit 32 bits. */
typedef struct warpfit_outcome {
    size_t size;
    uint64_t flags;
    uint64_t launch_count;
    uint64_t variant;
    uint64_t grid[3];       /* over all slices */
    uint64_t slice_grid[3]; /* of the first launch */
    uint64_t block[3];
    uint64_t smem;
    uint64_t cluster[3]; /* zeros if there is none */
    uint64_t num_warps;  /* of a plan */
    uint64_t unchecked;
} warpfit_outcome;

/* Judges a launch as written, and returns the verdict. There is one launch if it fits, or if only
 * an extra target leaves it unknown. `file` may be NULL; with `line` it is the call site. */
int warpfit_check(const warpfit_planner *planner, const warpfit_request *request, const char *file,
                  uint64_t line, warpfit_outcome *outcome, warpfit_report **report);

/* Plans the first of `count` variants that fits, repairs included, and returns the verdict. */
int warpfit_plan(const warpfit_planner *planner, const warpfit_request *variants, size_t count,
                 const char *file, uint64_t line, warpfit_outcome *outcome,
                 warpfit_report **report);

/* Writes three numbers each: the grid of one launch, and its first block in the whole grid. A
 * kernel with an offset axis takes `offset` and the outcome's `grid` as its last argument.
 * Returns 0, or WARPFIT_ERROR if there is no such launch. */
int warpfit_slice(const warpfit_outcome *outcome, uint64_t index, uint64_t *grid, uint64_t *offset);

#ifdef __cplusplus
}
#endif

#endif
