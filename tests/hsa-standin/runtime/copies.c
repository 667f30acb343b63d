// Asynchronous copies, which wait on signals as packets do.
#include "standin.h"

typedef struct Copy {
  struct Copy *next;
  Box box;
  hsa_signal_t completion;
  uint32_t dependency_count;
  hsa_signal_t dependencies[];
} Copy;

static Copy *copies;

bool step_copies(void) {
  for (Copy **link = &copies, *copy; (copy = *link); link = &copy->next) {
    if (!all_zero(copy->dependencies, copy->dependency_count)) continue;
    uint64_t started = now_ns();
    copy_box(copy->box);
    complete(copy->completion, started);
    *link = copy->next;
    free(copy);
    return true;
  }
  return false;
}

static hsa_status_t submit_copy(Box box, uint32_t count, const hsa_signal_t *dependencies,
                                hsa_signal_t completion) {
  Copy *copy = zeroed(sizeof *copy + count * sizeof *dependencies), **link = &copies;
  *copy = (Copy){NULL, box, completion, count};
  for (uint32_t i = 0; i < count; i++) copy->dependencies[i] = dependencies[i];
  pthread_mutex_lock(&lock);
  while (*link) link = &(*link)->next;
  *link = copy;
  settle_and_unlock();
  return OK;
}

hsa_status_t hsa_amd_memory_async_copy(void *dst, hsa_agent_t dst_agent, const void *src,
                                       hsa_agent_t src_agent, size_t size, uint32_t count,
                                       const hsa_signal_t *dependencies, hsa_signal_t completion) {
  Box box = {{dst, 0, 0}, {(char *)src, 0, 0}, size, 1, 1};
  return submit_copy(box, count, dependencies, completion);
}

hsa_status_t hsa_amd_memory_async_copy_on_engine(void *dst, hsa_agent_t dst_agent, const void *src,
                                                 hsa_agent_t src_agent, size_t size, uint32_t count,
                                                 const hsa_signal_t *dependencies,
                                                 hsa_signal_t completion,
                                                 hsa_amd_sdma_engine_id_t engine, bool force) {
  return hsa_amd_memory_async_copy(dst, dst_agent, src, src_agent, size, count, dependencies,
                                   completion);
}

static Surface surface_at(const hsa_pitched_ptr_t *p, const hsa_dim3_t *at) {
  char *base = (char *)p->base + at->z * p->slice + at->y * p->pitch + at->x;
  return (Surface){base, p->pitch, p->slice};
}

hsa_status_t hsa_amd_memory_async_copy_rect(const hsa_pitched_ptr_t *dst, const hsa_dim3_t *dst_at,
                                            const hsa_pitched_ptr_t *src, const hsa_dim3_t *src_at,
                                            const hsa_dim3_t *range, hsa_agent_t agent,
                                            hsa_amd_copy_direction_t direction, uint32_t count,
                                            const hsa_signal_t *dependencies,
                                            hsa_signal_t completion) {
  Box box = {surface_at(dst, dst_at), surface_at(src, src_at), range->x, range->y, range->z};
  return submit_copy(box, count, dependencies, completion);
}

hsa_status_t hsa_amd_memory_copy_engine_status(hsa_agent_t dst, hsa_agent_t src, uint32_t *value) {
  REPLY(uint32_t, HSA_AMD_SDMA_ENGINE_0 | HSA_AMD_SDMA_ENGINE_1);
}
