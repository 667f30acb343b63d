// A program for the pretend driver: `driver WAY SCENARIO`. It prints what each launch returns.
// A test finds a line by the comment that ends it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef unsigned U;
typedef void* H;
typedef int Launch(H, U, U, U, U, U, U, U, H, void**, void**);
struct Attribute { U id, pad, value[16]; };
struct Config { U grid[3], block[3], smem; H stream; struct Attribute* attributes; U count; };
struct Node { H function; U grid[3], block[3], smem; void **arguments, **extra; H kernel, context; };

int cuInit(U), cuDevicePrimaryCtxRetain(H*, int), cuCtxSetCurrent(H), cuModuleLoadData(H*, const char*);
int cuModuleGetFunction(H*, H, const char*), cuModuleUnload(H), cuFuncSetAttribute(H, int, int);
int cuLibraryLoadData(H*, const char*, H, H, U, H, H, U), cuLibraryGetKernel(H*, H, const char*);
int cuLaunchCooperativeKernel(H, U, U, U, U, U, U, U, H, void**), cuLaunchKernelEx(struct Config*, H, void**, void**);
int cuStreamCreate(H*, U), cuStreamBeginCapture_v2(H, int), cuStreamEndCapture(H, H*), cuGraphLaunch(H, H);
int cuGraphInstantiateWithFlags(H*, H, long), cuGraphAddKernelNode_v2(H*, H, H, size_t, struct Node*);
int cuCtxSynchronize(void);
Launch cuLaunchKernel;

#define HEAD ".version 8.0\n.target sm_90\n.address_size 64\n"
#define IDLE(name, bounds) ".visible .entry " name "(.param .u64 out, .param .u32 n) " bounds " {\nret;\n}\n"
#define ROWS                                                                                  \
    ".visible .entry rows(.param .u64 out, .param .u32 pitch) {\n"                            \
    ".reg .b32 %r<3>; .reg .b64 %rd<3>;\n"                                                    \
    "ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [pitch]; mov.u32 %r1, %ctaid.x;\n"           \
    ".loc 1 7 0\nmul.lo.s32 %r2, %r1, %r0; cvt.s64.s32 %rd1, %r2; add.s64 %rd2, %rd0, %rd1;\n" \
    "st.global.u8 [%rd2], 0;\nret;\n}\n"

static Launch* launch;
static H context;
static struct { long out; int n; } values = {0x7f0000000000, 1};
static void* arguments[] = {&values.out, &values.n};

#define SAY(call) printf("%d\n", call)
#define RUN(f, x, y, threads, smem) launch(f, x, y, 1, threads, 1, 1, smem, 0, arguments, 0)

// The image is freed after the load, as a run-time compiler's is.
static H load(const char* text, const char* name, H* kept) {
    H module, function;
    char* image = strdup(text);
    if (cuModuleLoadData(&module, image) || cuModuleGetFunction(&function, module, name)) exit(90);
    memset(image, 0, strlen(image));
    if (kept) *kept = module;
    return function;
}
#define FILL load(HEAD IDLE("fill", ""), "fill", 0)

static void faults(void) {
    H fill = FILL, stream, graph, node, runnable;
    H bounded = load(HEAD IDLE("bounded", ".maxntid 256"), "bounded", 0);
    SAY(RUN(fill, 8, 1, 256, 0));
    for (int again = 0; again < 3; again++) SAY(RUN(fill, 8, 70000, 256, 0)); // tall
    SAY(RUN(fill, 8, 80000, 256, 0)); // taller
    SAY(RUN(fill, 0, 1, 256, 0)); // empty
    SAY(RUN(bounded, 8, 1, 512, 0)); // bounds
    SAY(RUN(fill, 8, 1, 256, 65536)); // opt-in
    SAY(cuFuncSetAttribute(fill, 8, 65536));
    SAY(RUN(fill, 8, 1, 256, 65536));
    SAY(cuLaunchCooperativeKernel(fill, 2000, 1, 1, 256, 1, 1, 0, 0, arguments)); // cooperative
    struct Attribute cluster = {4, 0, {16, 1, 1}};
    struct Config config = {{32, 1, 1}, {64, 1, 1}, 0, 0, &cluster, 1};
    SAY(cuLaunchKernelEx(&config, fill, arguments, 0)); // cluster
    SAY(cuStreamCreate(&stream, 0) || cuStreamBeginCapture_v2(stream, 0));
    SAY(launch(bounded, 4, 1, 1, 64, 1, 1, 0, stream, arguments, 0));
    SAY(cuStreamEndCapture(stream, &graph));
    struct Node deep = {bounded, {1, 1, 70000}, {64, 1, 1}, 0, arguments};
    SAY(cuGraphAddKernelNode_v2(&node, graph, 0, 0, &deep)); // node
    SAY(cuGraphInstantiateWithFlags(&runnable, graph, 0) || cuGraphLaunch(runnable, stream));
}

static void nonsense(void) {
    SAY(RUN(0, 1, 1, 32, 0));
    SAY(RUN((H)8, 1, 1, 32, 0));
    SAY(launch(load(HEAD ROWS, "rows", 0), 1, 1, 1, 32, 1, 1, 0, 0, 0, 0)); // no arguments
    SAY(cuLaunchKernelEx(0, FILL, 0, 0));
}

static void overflow(void) {
    H library, kernel;
    SAY(cuLibraryLoadData(&library, HEAD ".file 1 \"rows.cu\"\n" ROWS, 0, 0, 0, 0, 0, 0));
    SAY(cuLibraryGetKernel(&kernel, library, "rows"));
    values.n = 65536;
    for (U rows = 1; rows <= 32768; rows += rows / 8 + 1) RUN(kernel, rows, 1, 1, 0);
    SAY(RUN(kernel, 32768, 1, 1, 0));
    SAY(RUN(kernel, 32769, 1, 1, 0)); // wraps
    size_t size = sizeof values;
    void* extra[] = {(H)1, &values, (H)2, &size, 0};
    values.n = 1 << 30;
    SAY(launch(kernel, 3, 1, 1, 1, 1, 1, 0, 0, 0, extra)); // packed
}

static void crash(void) {
    H fill = FILL, stops = load(HEAD ".visible .entry stops(.param .u64 out) {\ntrap;\n}\n", "stops", 0);
    for (int again = 0; again < 3; again++) SAY(RUN(fill, 1, 1, 32, 0) || cuCtxSynchronize());
    SAY(RUN(stops, 1, 1, 32, 0));
    SAY(cuCtxSynchronize()); // waits
    SAY(cuCtxSynchronize());
}

static void headroom(void) {
    H rows = load(HEAD ROWS, "rows", 0);
    values.n = 65536;
    for (U grid = 1000; grid <= 8192; grid++) RUN(rows, grid, 1, 1, 0);
}

static void reloads(void) {
    for (int round = 0; round < 20; round++) {
        H module;
        RUN(load(HEAD IDLE("bounded", ".maxntid 128"), "bounded", &module), 1, 1, 128, 0);
        cuModuleUnload(module);
        RUN(load(HEAD IDLE("fill", ""), "fill", &module), 1, 1, 1024, 0);
        cuModuleUnload(module);
    }
}

static void* thousand(void* function) {
    cuCtxSetCurrent(context);
    for (U at = 0; at < 1000; at++) RUN(function, 1 + at, 1, 32, 0);
    return 0;
}

// 4 threads, then a forked child, then the parent again, then another program.
static void family(char* self) {
    H fill = FILL;
    pthread_t threads[4];
    for (int at = 0; at < 4; at++) pthread_create(&threads[at], 0, thousand, fill);
    for (int at = 0; at < 4; at++) pthread_join(threads[at], 0);
    if (!fork()) _exit(!!thousand(fill));
    thousand(fill);
    wait(0);
    execl(self, self, "linked", "thousand", (char*)0);
}

// A file of the program's own gets each number that was open, and must stay empty.
static void closes(void) {
    H fill = FILL;
    thousand(fill);
    for (int fd = 3; fd < 16; fd++) close(fd);
    for (int fd = 3; fd < 16; fd++) open("own", O_CREAT | O_WRONLY, 0600);
    SAY(RUN(fill, 1, 70000, 32, 0)); // after closing
}

// Prints the resident kilobytes of this process and of its parent, after each tenth of the launches.
static void changing(long launches) {
    H rows = load(HEAD ROWS, "rows", 0);
    for (long at = 1; at <= launches; at++) {
        values.n = 1 + at % 9973;
        RUN(rows, 1 + at % 100003, 1 + at % 7, 32 * (1 + at % 5), at % 4001);
        for (int who = 0; who < 2 && at % (launches / 10) == 0; who++) {
            char path[64];
            long pages = 0;
            sprintf(path, "/proc/%d/statm", who ? getppid() : getpid());
            FILE* file = fopen(path, "r");
            if (fscanf(file, "%*d %ld", &pages) == 1) printf("%ld\n", pages * getpagesize() / 1024);
            fclose(file);
        }
    }
}

int main(int count, char** words) {
    H driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*address)(const char*, H, int, long, H) = dlsym(driver, "cuGetProcAddress_v2");
    // The runtime asks for this function through itself, and then for the rest.
    int (*again)(const char*, H, int, long, H);
    const char *way = words[1], *scenario = words[2];
    if (!strcmp(way, "linked")) launch = cuLaunchKernel;
    if (!strcmp(way, "dlsym")) launch = dlsym(driver, "cuLaunchKernel");
    if (!strcmp(way, "default")) launch = dlsym(RTLD_DEFAULT, "cuLaunchKernel");
    if (!strcmp(way, "address") || !strcmp(way, "per-thread") || !strcmp(way, "old")) {
        address("cuGetProcAddress", &again, 12000, 0, 0);
        again("cuLaunchKernel", &launch, *way == 'o' ? 12040 : 13000, *way == 'p' ? 2 : 0, 0);
    }
    // This stands for a library that the name of its file says something about.
    if (strchr(way, '/')) launch = dlsym(dlopen(way, RTLD_NOW), "pass_on");
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 91;

#define IS(name) if (!strcmp(scenario, name))
    IS("faults") faults();
    IS("nonsense") nonsense();
    IS("overflow") overflow();
    IS("crash") crash();
    IS("headroom") headroom();
    IS("reloads") reloads();
    IS("family") family(words[0]);
    IS("closes") closes();
    IS("thousand") thousand(FILL);
    IS("changing") changing(atol(words[3]));
    IS("killed") thousand(FILL), raise(SIGKILL);
    IS("orphan") {
        H fill = FILL;
        RUN(fill, 1, 1, 32, 0);
        kill(getppid(), SIGKILL);
        for (int round = 0; round < 100; round++) thousand(fill);
        SAY(RUN(fill, 1, 70000, 32, 0));
    }
    IS("wide") SAY(RUN(FILL, 4096, 1, 1024, 0)); // wide
    IS("large") {
        char text[256];
        sprintf(text, HEAD IDLE("%s", ""), words[3]);
        H function = load(text, words[3], 0);
        SAY(cuFuncSetAttribute(function, 8, 100000) || RUN(function, 8, 1, 128, 100000));
    }
    return 0;
}
