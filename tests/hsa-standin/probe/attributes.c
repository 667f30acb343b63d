// Device attributes, as HIP reports them.
#include "probe.h"

void attributes(void) {
  // hip: from HIP's own tables. standin: repeats an agent value. mixed: derived from both.
  static const struct { const char *name; int id; const char *origin; } rows[] = {
      {"MaxThreadsPerBlock", 56, "mixed"},
      {"MaxBlockDimX", 26, "mixed"},
      {"MaxBlockDimY", 27, "mixed"},
      {"MaxBlockDimZ", 28, "mixed"},
      {"MaxGridDimX", 29, "hip"},
      {"MaxGridDimY", 30, "hip"},
      {"MaxGridDimZ", 31, "hip"},
      {"WarpSize", 87, "standin"},
      {"MultiprocessorCount", 63, "mixed"},
      {"MaxThreadsPerMultiProcessor", 57, "mixed"},
      {"MaxBlocksPerMultiProcessor", 25, "mixed"},
      {"MaxRegistersPerBlock", 71, "mixed"},
      {"MaxRegistersPerMultiprocessor", 72, "mixed"},
      {"MaxSharedMemoryPerBlock", 74, "hip"},
      {"SharedMemPerBlockOptin", 75, "hip"},
      {"ReservedSharedMemPerBlock", 73, "hip"},
      {"SharedMemPerMultiprocessor", 76, "mixed"},
      {"MaxSharedMemoryPerMultiprocessor", 10002, "hip"},
      {"CooperativeLaunch", 10, "standin"},
      {"ComputeCapabilityMajor", 23, "mixed"},
      {"ComputeCapabilityMinor", 61, "mixed"},
      {"ClockRate", 5, "standin"},
      {"L2CacheSize", 19, "standin"},
  };
  puts("attribute,id,status,value,origin");
  for (size_t i = 0; i < COUNT(rows); i++) {
    int value, status = hipDeviceGetAttribute(&value, rows[i].id, 0);
    printf("%s,%d,%s,", rows[i].name, rows[i].id, hipGetErrorName(status));
    status ? puts(",") : printf("%d,%s\n", value, rows[i].origin);
  }
}
