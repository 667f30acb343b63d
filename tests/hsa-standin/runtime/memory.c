// Memory pools, all backed by host pages.
#include "standin.h"

typedef struct {
  uint64_t agent;
  hsa_amd_segment_t segment;
  uint32_t flags;
} Pool;

#define POOL_FLAG(name) HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_##name
static const Pool pools[] = {
    {CPU, HSA_AMD_SEGMENT_GLOBAL, POOL_FLAG(FINE_GRAINED)},
    {CPU, HSA_AMD_SEGMENT_GLOBAL, POOL_FLAG(FINE_GRAINED) | POOL_FLAG(KERNARG_INIT)},
    {CPU, HSA_AMD_SEGMENT_GLOBAL, POOL_FLAG(COARSE_GRAINED)},
    {GPU, HSA_AMD_SEGMENT_GLOBAL, POOL_FLAG(COARSE_GRAINED)},
    {GPU, HSA_AMD_SEGMENT_GLOBAL, POOL_FLAG(EXTENDED_SCOPE_FINE_GRAINED)},
    {GPU, HSA_AMD_SEGMENT_GLOBAL, POOL_FLAG(FINE_GRAINED)},
    {GPU, HSA_AMD_SEGMENT_GROUP, 0},
};

typedef struct Block {
  struct Block *next;
  char *base;
  size_t size;
  const Pool *pool;
} Block;

static Block *blocks;
static size_t bytes_used[GPU + 1];  // per agent

// Pages cost nothing until touched, so device memory may exceed host RAM.
void *map_pages(size_t size) {
  void *base = mmap(NULL, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return base == MAP_FAILED ? NULL : base;
}

static size_t pool_size(const Pool *pool) {
  if (pool->segment == HSA_AMD_SEGMENT_GROUP) return LDS_BYTES;
  if (pool->agent == GPU) return device->vram_kib * KIB;
  return (size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

size_t free_vram(void) {
  pthread_mutex_lock(&lock);
  size_t bytes = device->vram_kib * KIB - bytes_used[GPU];
  pthread_mutex_unlock(&lock);
  return bytes;
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(
    hsa_agent_t agent, hsa_status_t (*visit)(hsa_amd_memory_pool_t, void *), void *data) {
  hsa_status_t status = OK;
  for (size_t i = 0; i < COUNT(pools) && status == OK; i++)
    if (pools[i].agent == KIND(agent))
      status = visit((hsa_amd_memory_pool_t){HANDLE(&pools[i])}, data);
  return status;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t handle,
                                          hsa_amd_memory_pool_info_t attribute, void *value) {
  const Pool *pool = OBJECT(Pool, handle);
  switch (attribute) {
    case HSA_AMD_MEMORY_POOL_INFO_SEGMENT: REPLY(hsa_amd_segment_t, pool->segment);
    case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS: REPLY(uint32_t, pool->flags);
    case HSA_AMD_MEMORY_POOL_INFO_SIZE: REPLY(size_t, pool_size(pool));
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE:
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE: REPLY(size_t, PAGE);
    default: WARN("unknown pool attribute %d", attribute);
  }
  return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

// The GPU is one PCIe hop from the CPU, with atomics and a large BAR.
hsa_status_t hsa_amd_agent_memory_pool_get_info(hsa_agent_t agent, hsa_amd_memory_pool_t handle,
                                                hsa_amd_agent_memory_pool_info_t attribute,
                                                void *value) {
  bool remote = OBJECT(Pool, handle)->agent != KIND(agent);
  switch (attribute) {
    case HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS:
      REPLY(uint32_t, remote ? HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT
                             : HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT);
    case HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS: REPLY(uint32_t, remote);
    case HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO:
      REPLY(hsa_amd_memory_pool_link_info_t, .link_type = HSA_AMD_LINK_INFO_TYPE_PCIE,
            .atomic_support_32bit = true, .atomic_support_64bit = true, .numa_distance = 20);
  }
  return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t handle, size_t size,
                                          uint32_t flags, void **out) {
  const Pool *pool = OBJECT(Pool, handle);
  if (!pool || size == 0) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  if (size > pool_size(pool)) return HSA_STATUS_ERROR_INVALID_ALLOCATION;
  size = (size + PAGE - 1) & ~(PAGE - 1);

  pthread_mutex_lock(&lock);
  char *base = bytes_used[pool->agent] + size <= pool_size(pool) ? map_pages(size) : NULL;
  if (base) {
    Block *block = zeroed(sizeof *block);
    *block = (Block){blocks, base, size, pool};
    blocks = block;
    bytes_used[pool->agent] += size;
  }
  pthread_mutex_unlock(&lock);
  *out = base;
  return base ? OK : HSA_STATUS_ERROR_OUT_OF_RESOURCES;
}

hsa_status_t hsa_amd_memory_pool_free(void *base) {
  pthread_mutex_lock(&lock);
  Block **link = &blocks;
  while (*link && (*link)->base != base) link = &(*link)->next;
  Block *block = *link;
  hsa_status_t status = block || !base ? OK : HSA_STATUS_ERROR_INVALID_ALLOCATION;
  if (block) {
    *link = block->next;
    bytes_used[block->pool->agent] -= block->size;
    munmap(block->base, block->size);
    free(block);
  }
  pthread_mutex_unlock(&lock);
  return status;
}

hsa_status_t hsa_amd_pointer_info(const void *pointer, hsa_amd_pointer_info_t *out,
                                  void *(*alloc)(size_t), uint32_t *agent_count,
                                  hsa_agent_t **agents) {
  hsa_amd_pointer_info_t info = {.size = out->size < sizeof info ? out->size : sizeof info,
                                 .type = HSA_EXT_POINTER_TYPE_UNKNOWN};
  pthread_mutex_lock(&lock);
  for (Block *block = blocks; block; block = block->next) {
    if (HANDLE(pointer) - HANDLE(block->base) >= block->size) continue;
    info.type = HSA_EXT_POINTER_TYPE_HSA;
    info.agentBaseAddress = info.hostBaseAddress = block->base;
    info.sizeInBytes = block->size;
    info.agentOwner.handle = block->pool->agent;
    info.global_flags = block->pool->flags;
  }
  pthread_mutex_unlock(&lock);
  memcpy(out, &info, info.size);
  if (agent_count) *agent_count = 0;
  if (agents) *agents = NULL;
  return OK;
}

hsa_status_t hsa_amd_memory_lock_to_pool(void *host, size_t size, hsa_agent_t *agents, int count,
                                         hsa_amd_memory_pool_t pool, uint32_t flags, void **out) {
  *out = host;
  return OK;
}

hsa_status_t hsa_memory_copy(void *dst, const void *src, size_t size) {
  memmove(dst, src, size);
  return OK;
}
