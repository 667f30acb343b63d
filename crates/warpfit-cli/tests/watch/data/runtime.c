// With RUNTIME: a shared CUDA runtime. As "of12" it refuses a tall grid itself, as release 12 does.
// With CLIENT: a library that launches through it as a compiler's `<<<>>>` does. Else: their program.
#include <dlfcn.h>
#include <stdio.h>

typedef unsigned U;
typedef void* H;
typedef struct { U x, y, z; } Dim;

#if defined RUNTIME
int cuInit(U), cuDevicePrimaryCtxRetain(H*, int), cuCtxSetCurrent(H), cuModuleLoadData(H*, const char*);
int cuModuleGetFunction(H*, H, const char*), cuLaunchKernel(H, U, U, U, U, U, U, U, H, H, H);
static int last;
static H function;

int cudaGetFuncBySymbol(H* result, H symbol) {
    H context, module;
    if (!function) {
        cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
        cuModuleLoadData(&module, ".version 8.0 .target sm_90 .entry " RUNTIME "() { ret; }");
        cuModuleGetFunction(&function, module, RUNTIME);
    }
    return *result = function, 0;
}
int cudaLaunchKernel(H symbol, Dim grid, Dim block, H arguments, size_t smem, H stream) {
    H own;
    cudaGetFuncBySymbol(&own, symbol);
    if (grid.y > 65535 && RUNTIME[3] == '2') return last = 9;
    int status = cuLaunchKernel(own, grid.x, grid.y, grid.z, block.x, block.y, block.z, smem, stream, arguments, 0);
    return status ? last = status : 0;
}
int __cudaPopCallConfiguration(void) { return 0; }
const char* cudaGetErrorName(int status) { return "cudaErrorInvalidConfiguration"; }
int cudaGetLastError(void) {
    int status = last;
    return last = 0, status;
}
#elif defined CLIENT
int cudaLaunchKernel(H, Dim, Dim, H, size_t, H), __cudaPopCallConfiguration(void), cudaGetLastError(void);

static void __device_stub_kernel(U rows) {
    __cudaPopCallConfiguration();
    cudaLaunchKernel(__device_stub_kernel, (Dim){1, rows, 1}, (Dim){32, 1, 1}, 0, 0, 0);
}
void run(void) {
    __device_stub_kernel(8);
    __device_stub_kernel(70000); // read
    printf("%d\n", cudaGetLastError());
    __device_stub_kernel(80000); // unread
}
#else
int main(int count, char** paths) {
    for (int at = 1; at < count; at++) ((void (*)(void))dlsym(dlopen(paths[at], RTLD_NOW), "run"))();
    // Nothing that is loaded globally has these, whatever a preloaded library exports.
    H missing = dlsym(RTLD_DEFAULT, "hipLaunchKernel");
    printf("%d %d\n", missing != 0, dlerror() != 0);
    printf("%d\n", dlsym(RTLD_NEXT, "puts") == dlsym(RTLD_DEFAULT, "puts"));
}
#endif
