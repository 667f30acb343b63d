// Opens HIP itself, as Triton does: `loads_hip WAY RUNTIME BUNDLE`. It prints each error.
#include <dlfcn.h>
#include <stdio.h>

typedef unsigned U;
typedef void* H;

static H hip;

static H find(char way, const char* name) {
    H found = 0;
    int (*address)(const char*, H*, int, long, H) = dlsym(hip, "hipGetProcAddress");
    return way == 'd' ? dlsym(hip, name) : (address(name, &found, 600, 0, 0), found);
}

int main(int count, char** words) {
    hip = dlopen(words[2], RTLD_NOW | RTLD_LOCAL);
    int (*load)(H*, const char*) = find(*words[1], "hipModuleLoad");
    int (*get)(H*, H, const char*) = find(*words[1], "hipModuleGetFunction");
    int (*launch)(H, U, U, U, U, U, U, U, H, H, H) = find(*words[1], "hipModuleLaunchKernel");
    int (*last)(void) = find(*words[1], "hipGetLastError");
    int (*wait)(void) = find(*words[1], "hipDeviceSynchronize");
    H module, fill, out = 0, arguments[] = {&out};
    if (load(&module, words[3]) || get(&fill, module, "_Z4fillPf")) return 90;
    printf("%d\n", launch(fill, 8, 1, 1, 2048, 1, 1, 0, 0, arguments, 0)); // wide
    printf("%d\n", last());
    printf("%d\n", launch(fill, 8, 1, 1, 256, 1, 1, 0, 0, arguments, 0));
    printf("%d\n", launch(fill, 1 << 24, 1, 1, 256, 1, 1, 0, 0, arguments, 0)); // long
    printf("%d\n", last());
    return wait();
}
