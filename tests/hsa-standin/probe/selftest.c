// Checks that memory, streams, events and launches work on the stand-in.
#include "probe.h"

static bool all_equal(const uint8_t *bytes, size_t size, uint8_t value) {
  while (size && bytes[size - 1] == value) size--;
  return size == 0;
}

// HIP picks a different path (CPU, built-in kernel, staged or pinned DMA) by size.
static void test_copies(size_t size) {
  uint8_t *sent = malloc(size), *got = calloc(size + 2, 1), *a, *b;
  for (size_t i = 0; i < size; i++) sent[i] = i * 2654435761u >> 13;
  HIP(hipMalloc(&a, size));
  HIP(hipMalloc(&b, size + 2));
  HIP(hipMemset(b, 0xee, size + 2));
  HIP(hipMemcpy(a, sent, size, TO_DEVICE));
  HIP(hipMemcpy(b + 1, a, size, ON_DEVICE));
  HIP(hipMemcpy(got, b, size + 2, TO_HOST));
  REQUIRE(got[0] == 0xee && !memcmp(got + 1, sent, size) && got[size + 1] == 0xee);
  HIP(hipMemset(b + 1, 0x5a, size));
  HIP(hipMemcpy(got, b, size + 2, TO_HOST));
  REQUIRE(got[0] == 0xee && all_equal(got + 1, size, 0x5a) && got[size + 1] == 0xee);
  HIP(hipFree(a));
  HIP(hipFree(b));
  free(sent);
  free(got);
}

static void test_rectangles(size_t width) {
  uint8_t got[4][256] = {0}, *a, *b;
  HIP(hipMalloc(&a, 4 * 128));
  HIP(hipMalloc(&b, sizeof got));
  HIP(hipMemsetD32(a, 0x01010101, 128));
  HIP(hipMemset(b, 0, sizeof got));
  HIP(hipMemset2D(a + 128, 128, 7, width, 2));
  HIP(hipMemcpy2D(b, 256, a, 128, 2 * width, 4, ON_DEVICE));
  HIP(hipMemcpy2D(got, 256, b, 256, 3 * width, 4, TO_HOST));
  for (int y = 0; y < 4; y++)
    REQUIRE(all_equal(got[y], width, y == 1 || y == 2 ? 7 : 1) &&
            all_equal(got[y] + width, width, 1) && all_equal(got[y] + 2 * width, width, 0));
  HIP(hipFree(a));
  HIP(hipFree(b));
}

static void wait_for_byte(void *fd) { REQUIRE(read(*(int *)fd, &(char){0}, 1) == 1); }

// A blocked host function must hold back work that waits on it from another stream.
static void test_ordering(void) {
  Handle first, second, start, stop;
  uint8_t *pinned;
  int gate[2];
  float ms = -1;
  REQUIRE(pipe(gate) == 0);
  HIP(hipHostMalloc(&pinned, 4096, 0));
  HIP(hipMemset(out_argument, 9, 4096));
  HIP(hipStreamCreate(&first) || hipStreamCreate(&second));
  HIP(hipEventCreate(&start) || hipEventCreate(&stop));
  HIP(hipEventRecord(start, first));
  HIP(hipLaunchHostFunc(first, wait_for_byte, gate));
  HIP(hipEventRecord(stop, first));
  HIP(hipStreamWaitEvent(second, stop, 0));
  HIP(launch_plain(second));
  HIP(hipMemcpyAsync(pinned, out_argument, 4096, TO_HOST, second));
  usleep(20000);
  REQUIRE(hipStreamQuery(second) == NOT_READY && !take_dispatches().count && pinned[0] == 0);
  REQUIRE(write(gate[1], "", 1) == 1);
  HIP(hipStreamSynchronize(second));
  REQUIRE(take_dispatches().count == 1 && all_equal(pinned, 4096, 9));
  HIP(hipEventSynchronize(stop));
  HIP(hipEventElapsedTime(&ms, start, stop));
  REQUIRE(ms >= 20);
  HIP(hipStreamDestroy(first) || hipStreamDestroy(second));
}

void selftest(void) {
  load_kernels();
  for (size_t size = 1; size < 200000000; size = size * 7 + 2) test_copies(size);
  test_rectangles(5);
  test_rectangles(32);
  test_ordering();

  enum { LAUNCHES = 40000 };  // wraps the packet ring and the kernarg pool
  for (int i = 0; i < LAUNCHES; i++) HIP(launch_plain(NULL));
  HIP(hipDeviceSynchronize());
  Dispatches d = take_dispatches();
  REQUIRE(d.count == LAUNCHES && d.grid.x == 192 && d.workgroup.x == 64);
  REQUIRE(!memcmp(d.kernarg, &out_argument, 8) && !memcmp(d.kernarg + 8, &n_argument, 4));

  void *pointer;
  size_t size, available;
  int answer;
  HIP(hipModuleGetGlobal(&pointer, &size, module, "answer"));
  HIP(hipMemcpy(&answer, pointer, sizeof answer, TO_HOST));
  REQUIRE(size == sizeof answer && answer == 42);

  HIP(hipMemGetInfo(&available, &size));
  HIP(hipMalloc(&pointer, size / 4 * 3));
  REQUIRE(hipMalloc(&(void *){0}, size / 2) == OUT_OF_MEMORY);
  HIP(hipFree(pointer));

  REQUIRE(hipModuleLoadData(&(Handle){0}, compile("gfx906").bytes) != 0);
  HIP(hipModuleUnload(module));
  printf("%s: ok\n", arch);
}
