// What HIP does with launches at the limits.
#include "probe.h"

typedef struct {
  const char *name, *kernel;
  dim3 grid, block;
  uint64_t lds;
  bool plus_limit;  // add the largest accepted cooperative grid to grid.x
} Case;

#define P(n) (1ull << (n))
#define CASE(name, kernel, gx, gy, gz, bx, by, bz, lds) \
  {name, kernel, {gx, gy, gz}, {bx, by, bz}, lds, false}
#define BLOCK(name, x, y, z) CASE(name, "plain", 1, 1, 1, x, y, z, 0)
#define GRID(name, gx, gy, gz, bx, by, bz) CASE(name, "plain", gx, gy, gz, bx, by, bz, 0)
#define LDS(name, kernel, bytes) CASE(name, kernel, 1, 1, 1, 256, 1, 1, bytes)
#define TALL(n) GRID("grid_y", 1, n, 1, 64, 1, 1), GRID("grid_z", 1, 1, n, 64, 1, 1)
#define LIMIT(kernel, block, lds)                                     \
  {"cooperative_limit", kernel, {0, 1, 1}, {block, 1, 1}, lds, true}, \
  {"cooperative_limit+1", kernel, {1, 1, 1}, {block, 1, 1}, lds, true}

static const Case cases[] = {
    GRID("baseline", 4, 3, 2, 64, 2, 2),

    BLOCK("block_x", 1024, 1, 1), BLOCK("block_x", 1025, 1, 1), BLOCK("block_x", 2048, 1, 1),
    BLOCK("block_y", 1, 1024, 1), BLOCK("block_y", 1, 1025, 1),
    BLOCK("block_z", 1, 1, 64), BLOCK("block_z", 1, 1, 65),
    BLOCK("block_z", 1, 1, 1024), BLOCK("block_z", 1, 1, 1025),
    BLOCK("block_total", 32, 32, 1), BLOCK("block_total", 41, 25, 1),
    BLOCK("block_total", 32, 32, 2),
    BLOCK("block_total_2^32", 2048, 2048, 1024), BLOCK("block_total_2^32", 65536, 65536, 1),
    BLOCK("block_total_2^32+1", 641, 6700417, 1),

    CASE("launch_bounds", "bounds256", 1, 1, 1, 256, 1, 1, 0),
    CASE("launch_bounds", "bounds256", 1, 1, 1, 257, 1, 1, 0),
    CASE("launch_bounds", "bounds256", 1, 1, 1, 16, 17, 1, 0),
    CASE("launch_bounds", "bounds256", 1, 1, 1, 1024, 1, 1, 0),
    CASE("launch_bounds", "bounds256", 1, 1, 1, 1025, 1, 1, 0),

    GRID("zero", 0, 1, 1, 64, 1, 1), GRID("zero", 1, 0, 1, 64, 1, 1),
    GRID("zero", 1, 1, 0, 64, 1, 1),
    BLOCK("zero", 0, 1, 1), BLOCK("zero", 64, 0, 1), BLOCK("zero", 64, 1, 0),

    GRID("threads_x_2^32-block", P(24) - 1, 1, 1, 256, 1, 1),
    GRID("threads_x_2^32", P(24), 1, 1, 256, 1, 1),
    GRID("threads_x_2^32+block", P(24) + 1, 1, 1, 256, 1, 1),
    GRID("threads_x_2^32-block", P(22) - 1, 1, 1, 1024, 1, 1),
    GRID("threads_x_2^32", P(22), 1, 1, 1024, 1, 1),
    GRID("threads_x_2^32+block", P(22) + 1, 1, 1, 1024, 1, 1),
    GRID("threads_x_2^32-1", (P(32) - 1) / 3, 1, 1, 3, 1, 1),
    GRID("grid_x", P(31) - 1, 1, 1, 1, 1, 1), GRID("grid_x", P(31), 1, 1, 1, 1, 1),
    GRID("grid_x", P(32) - 1, 1, 1, 1, 1, 1), GRID("grid_x", P(31) - 1, 1, 1, 256, 1, 1),

    TALL(65535), TALL(65536), TALL(65537), TALL(P(20)), TALL(P(21) - 1), TALL(P(21)),
    TALL(P(32) - 1),
    GRID("threads_y_2^32-block", 1, P(22) - 1, 1, 1, 1024, 1),
    GRID("threads_y_2^32", 1, P(22), 1, 1, 1024, 1),
    GRID("threads_y_2^32+block", 1, P(22) + 1, 1, 1, 1024, 1),
    GRID("threads_z_2^32+block", 1, 1, P(22) + 1, 1, 1, 1024),

    GRID("threads_total_2^32", 4096, 4096, 1, 256, 1, 1),
    GRID("threads_total_above_2^32", 4097, 4096, 1, 256, 1, 1),
    GRID("threads_total_above_2^32", 65535, 65535, 1, 16, 16, 1),
    GRID("threads_total_above_2^32", P(22) - 1, 65535, 65535, 1024, 1, 1),

    LDS("dynamic_lds", "plain", 65536), LDS("dynamic_lds", "plain", 65537),
    LDS("dynamic_lds", "plain", P(32) - 1), LDS("dynamic_lds_2^32+16", "plain", P(32) + 16),
    LDS("total_lds_65536", "lds32k", 32768), LDS("total_lds_65537", "lds32k", 32769),
    LDS("total_lds_98304", "lds32k", 65536), LDS("total_lds_65536", "lds64k", 0),
    LDS("total_lds_65537", "lds64k", 1), LDS("total_lds_131072", "lds64k", 65536),

    LIMIT("plain", 64, 0), LIMIT("plain", 256, 0), LIMIT("plain", 1024, 0),
    LIMIT("plain", 256, 20480), LIMIT("v128", 256, 0),
};

enum { MODULE, COOPERATIVE, RUNTIME };
static const char *const apis[] = {"hipModuleLaunchKernel", "hipModuleLaunchCooperativeKernel",
                                   "hipLaunchKernel"};

// Registers the code object as a HIP host compiler would, so that hipLaunchKernel
// (what <<<>>> lowers to) can find it. &kernels[i] stands for the host stub.
static void register_kernels(void) {
  struct { char magic[24]; uint64_t entries, offset, size, id_length; char id[64]; } *bundle =
      aligned_alloc(4096, (code.size / 4096 + 2) * 4096);
  memcpy(bundle->magic, "__CLANG_OFFLOAD_BUNDLE__", sizeof bundle->magic);
  bundle->entries = 1;
  bundle->offset = 4096;
  bundle->size = code.size;
  bundle->id_length = sprintf(bundle->id, "hipv4-amdgcn-amd-amdhsa--%s", arch);
  memcpy((char *)bundle + bundle->offset, code.bytes, code.size);

  static struct { uint32_t magic, version; void *bundle, *unused; } wrapper = {0x48495046, 1, 0, 0};
  wrapper.bundle = bundle;
  Handle binary = __hipRegisterFatBinary(&wrapper);
  for (size_t i = 0; i < COUNT(kernels); i++)
    if (function(kernels[i]))
      __hipRegisterFunction(binary, &kernels[i], kernels[i], kernels[i], -1, 0, 0, 0, 0, 0);
}

static int launch(int api, const char *name, dim3 g, dim3 b, uint64_t lds) {
  Handle f = function(name);
  if (api == MODULE)
    return hipModuleLaunchKernel(f, g.x, g.y, g.z, b.x, b.y, b.z, lds, NULL, arguments, NULL);
  if (api == COOPERATIVE)
    return hipModuleLaunchCooperativeKernel(f, g.x, g.y, g.z, b.x, b.y, b.z, lds, NULL, arguments);
  const char *const *stub = kernels;
  while (strcmp(*stub, name)) stub++;
  return hipLaunchKernel(stub, g, b, arguments, lds, NULL);
}

static uint32_t cooperative_limit(Case c) {
  uint32_t limit = 0;
  for (uint32_t bit = 1 << 16; bit; bit /= 2)
    if (!launch(COOPERATIVE, c.kernel, (dim3){limit | bit, 1, 1}, c.block, c.lds)) limit |= bit;
  HIP(hipDeviceSynchronize());
  take_dispatches();
  return limit;
}

// Shared with the child process that runs the rows.
static volatile struct { size_t row; bool launching; } *progress;

static void verdict(int api, Case c) {
  if (c.lds > UINT32_MAX && api != RUNTIME) return;  // only hipLaunchKernel takes a size_t
  if (c.plus_limit && api != COOPERATIVE) return;
  if (c.plus_limit) c.grid.x += cooperative_limit(c);
  dim3 g = c.grid, b = c.block;
  int static_lds = function_attribute(function(c.kernel), FUNC_STATIC_LDS);
  printf("%s,%s,%s,%u,%u,%u,%u,%u,%u,%d,%" PRIu64 ",", apis[api], c.name, c.kernel, g.x, g.y, g.z,
         b.x, b.y, b.z, static_lds, c.lds);
  fflush(stdout);

  progress->launching = true;
  int status = launch(api, c.kernel, g, b, c.lds);
  progress->launching = false;
  HIP(hipDeviceSynchronize());
  Dispatches d = take_dispatches();
  REQUIRE(d.count == (status == 0));
  printf("%d,%s,", status, hipGetErrorName(status));
  if (status) {
    puts("rejected,,,,,,,");
    return;
  }
  bool exact = d.grid.x == (uint64_t)g.x * b.x && d.grid.y == (uint64_t)g.y * b.y &&
               d.grid.z == (uint64_t)g.z * b.z && !memcmp(&d.workgroup, &b, sizeof b) &&
               d.lds == static_lds + c.lds;
  printf("%s,%u,%u,%u,%u,%u,%u,%u\n", exact ? "dispatched" : "truncated", d.grid.x, d.grid.y,
         d.grid.z, d.workgroup.x, d.workgroup.y, d.workgroup.z, d.lds);
}

// Some launches crash the runtime, so a child runs the rows and is replaced if it dies.
void verdicts(void) {
  puts("api,case,kernel,grid_x,grid_y,grid_z,block_x,block_y,block_z,static_lds,dynamic_lds,"
       "code,status,outcome,packet_grid_x,packet_grid_y,packet_grid_z,"
       "packet_workgroup_x,packet_workgroup_y,packet_workgroup_z,packet_lds");
  size_t rows = COUNT(apis) * COUNT(cases);
  progress = mmap(0, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  REQUIRE(progress != MAP_FAILED);
  for (; progress->row < rows; progress->row++) {
    progress->launching = false;
    fflush(stdout);
    if (fork() == 0) {
      setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
      load_kernels();
      register_kernels();
      for (size_t row; (row = progress->row) < rows; progress->row++)
        verdict((int)(row / COUNT(cases)), cases[row % COUNT(cases)]);
      fflush(stdout);
      _exit(0);
    }
    int status;
    REQUIRE(wait(&status) > 0);
    if (WIFSIGNALED(status) && progress->launching)
      printf(",SIG%s,crashed,,,,,,,\n", sigabbrev_np(WTERMSIG(status)));
    else
      REQUIRE(status == 0);
  }
}
