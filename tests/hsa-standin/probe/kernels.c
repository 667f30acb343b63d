// Compiles and loads kernels.hip, and reads back its dispatches.
#include "probe.h"

__asm__(".pushsection .rodata; source: .incbin \"kernels.hip\"; .byte 0; .popsection");
extern const char source[] __attribute__((visibility("hidden")));

char arch[32], log_path[] = "probe-log-XXXXXX";
Code code;
Handle module;
float *out_argument;
unsigned n_argument = 0x11223344;
void *arguments[] = {&out_argument, &n_argument};

Code compile(const char *target) {
  Handle program;
  Code result;
  char option[64];
  snprintf(option, sizeof option, "--offload-arch=%s", target);
  HIP(hiprtcCreateProgram(&program, source, "probe.hip", 0, NULL, NULL));
  if (hiprtcCompileProgram(program, 1, (const char *[]){option})) {
    size_t size;
    HIP(hiprtcGetProgramLogSize(program, &size));
    char *log = calloc(size + 1, 1);
    HIP(hiprtcGetProgramLog(program, log));
    FAIL("%s", log);
  }
  HIP(hiprtcGetCodeSize(program, &result.size));
  HIP(hiprtcGetCode(program, result.bytes = malloc(result.size)));
  HIP(hiprtcDestroyProgram(&program));
  return result;
}

Handle function(const char *name) {
  Handle handle;
  return hipModuleGetFunction(&handle, module, name) ? NULL : handle;
}

int launch_plain(Handle stream) {
  return hipModuleLaunchKernel(function("plain"), 3, 1, 1, 64, 1, 1, 0, stream, arguments, NULL);
}

// Parses and empties the dispatch log.
Dispatches take_dispatches(void) {
  Dispatches d = {0};
  FILE *log = fopen(log_path, "r");
  REQUIRE(log);
  for (char line[4096]; fgets(line, sizeof line, log);) {
    if (strstr(line, "\"builtin\":true")) continue;
    d.count++;
    REQUIRE(sscanf(strstr(line, "\"workgroup\""),
                   "\"workgroup\":[%u,%u,%u],\"grid\":[%u,%u,%u],\"group_segment_size\":%u",
                   &d.workgroup.x, &d.workgroup.y, &d.workgroup.z, &d.grid.x, &d.grid.y, &d.grid.z,
                   &d.lds) == 7);
    const char *hex = strstr(line, "\"kernarg\":\"") + strlen("\"kernarg\":\"");
    for (size_t i = 0; i < sizeof d.kernarg; i++) sscanf(hex + 2 * i, "%2hhx", &d.kernarg[i]);
  }
  fclose(log);
  REQUIRE(truncate(log_path, 0) == 0);
  return d;
}

void load_kernels(void) {
  static char properties[8192];
  HIP(hipGetDevicePropertiesR0600(properties, 0));
  const char *name = memmem(properties, sizeof properties, "gfx", 3);
  REQUIRE(name && sscanf(name, "%31[a-z0-9]", arch) == 1);
  code = compile(arch);
  HIP(hipModuleLoadData(&module, code.bytes));
  HIP(hipMalloc(&out_argument, 4096));
  HIP(launch_plain(NULL));
  HIP(hipDeviceSynchronize());
  // Stop here on a real GPU, where the later launches would fault.
  if (take_dispatches().count != 1) FAIL("%s", "the HSA stand-in is not loaded");
}

int function_attribute(Handle kernel, int attribute) {
  int value;
  HIP(hipFuncGetAttribute(&value, attribute, kernel));
  return value;
}
