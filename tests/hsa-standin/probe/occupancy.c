// HIP's occupancy answers.
#include "probe.h"

// HIP has no query for this, so read it from the code object's MessagePack metadata.
static int sgpr_count(const char *name) {
  static const char field[] = "\xab.sgpr_count";
  char key[64], *end = code.bytes + code.size;
  int length = sprintf(key, "\xa5.name%c%s", 0xa0 + (int)strlen(name), name);
  char *at = memmem(code.bytes, code.size, key, length);
  REQUIRE(at && (at = memmem(at, end - at, field, strlen(field))));
  return at[strlen(field)];  // below 128, so encoded as itself
}

static void occupancy_row(const char *name, int block, size_t lds) {
  Handle f = function(name);
  int blocks, suggested_grid, suggested_block;
  HIP(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, f, block, lds));
  HIP(hipModuleOccupancyMaxPotentialBlockSize(&suggested_grid, &suggested_block, f, lds, 0));
  printf("%s,%d,%d,%d,%d,%d,%zu,%d,%d,%d\n", name, function_attribute(f, FUNC_VGPRS),
         sgpr_count(name), function_attribute(f, FUNC_STATIC_LDS),
         function_attribute(f, FUNC_MAX_THREADS), block, lds, blocks, suggested_block,
         suggested_grid);
}

void occupancy(void) {
  static const int blocks[] = {1, 32, 64, 65, 128, 192, 256, 320, 512, 768, 1024, 1025};
  static const size_t sizes[] = {1,     2048,  2049,  8192,  13107, 13108, 16384,
                                 16385, 21845, 21846, 32768, 32769, 65536, 65537};
  load_kernels();
  puts("kernel,vgprs,sgprs,static_lds,max_threads,block,dynamic_lds,blocks_per_multiprocessor,"
       "suggested_block,suggested_grid");
  for (size_t k = 0; k < COUNT(kernels); k++)
    for (size_t b = 0; b < COUNT(blocks) && function(kernels[k]); b++)
      occupancy_row(kernels[k], blocks[b], 0);
  for (int block = 64; block <= 1024; block *= 4)
    for (size_t s = 0; s < COUNT(sizes); s++) {
      occupancy_row("plain", block, sizes[s]);
      occupancy_row("lds32k", block, sizes[s]);
    }
}
