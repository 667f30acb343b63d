// Packet queues. Work runs on whichever thread unblocks it, so a launch on an idle
// stream is complete and logged by the time the launch call returns.
#include "standin.h"

typedef union {
  uint16_t header;
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
  hsa_amd_barrier_value_packet_t barrier_value;
} Packet;

typedef struct Queue {
  amd_queue_t abi;
  Signal doorbell;
  int gpu;
  struct Queue *next;
} Queue;

static Queue *queues;

// Retires the oldest packet. Returns false if there is none or it is blocked.
static bool step_queue(Queue *queue) {
  const hsa_queue_t *ring = &queue->abi.hsa_queue;
  uint64_t index = queue->abi.read_dispatch_id, started = now_ns();
  Packet *packet = (Packet *)ring->base_address + index % ring->size;
  uint8_t type = __atomic_load_n(&packet->header, __ATOMIC_ACQUIRE) & 0xff;
  const hsa_amd_barrier_value_packet_t *gate = &packet->barrier_value;

  if (type == HSA_PACKET_TYPE_INVALID) {
    return false;
  } else if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
    dispatch(ring, queue->gpu, &packet->dispatch);
  } else if (type == HSA_PACKET_TYPE_BARRIER_AND) {
    if (!all_zero(packet->barrier.dep_signal, COUNT(packet->barrier.dep_signal))) return false;
  } else if (type == HSA_PACKET_TYPE_VENDOR_SPECIFIC &&
             gate->header.AmdFormat == HSA_AMD_PACKET_TYPE_BARRIER_VALUE) {
    if (gate->signal.handle &&
        !satisfied(value_of(gate->signal) & gate->mask, gate->cond, gate->value))
      return false;
  } else {
    WARN("skipping packet of type %u", type);
  }
  complete(packet->barrier.completion_signal, started);  // same offset in every packet type
  packet->header = HSA_PACKET_TYPE_INVALID;
  __atomic_store_n(&queue->abi.read_dispatch_id, index + 1, __ATOMIC_RELEASE);
  return true;
}

// Runs all work that is ready, wakes the waiters and drops the lock.
void settle_and_unlock(void) {
  for (bool progress = true; progress;) {
    progress = step_copies();
    for (Queue *queue = queues; queue; queue = queue->next) progress |= step_queue(queue);
  }
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
}

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                              void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *data,
                              uint32_t private_size, uint32_t group_size, hsa_queue_t **out) {
  static uint64_t next_id;
  Queue *queue = zeroed(sizeof *queue);
  Packet *ring = zeroed(size * sizeof *ring);
  for (uint32_t i = 0; i < size; i++) ring[i].header = HSA_PACKET_TYPE_INVALID;
  pthread_mutex_lock(&lock);
  queue->abi.hsa_queue = (hsa_queue_t){.type = type,
                                       .features = HSA_QUEUE_FEATURE_KERNEL_DISPATCH,
                                       .base_address = ring,
                                       .doorbell_signal = {HANDLE(&queue->doorbell)},
                                       .size = size,
                                       .id = next_id++};
  queue->gpu = (int)(agent.handle - GPU);
  queue->next = queues;
  queues = queue;
  pthread_mutex_unlock(&lock);
  *out = &queue->abi.hsa_queue;
  return OK;
}

hsa_status_t hsa_queue_destroy(hsa_queue_t *handle) {
  Queue *queue = (Queue *)handle, **link = &queues;
  pthread_mutex_lock(&lock);
  while (*link != queue) link = &(*link)->next;
  *link = queue->next;
  pthread_mutex_unlock(&lock);
  free(handle->base_address);
  free(queue);
  return OK;
}

uint64_t hsa_queue_add_write_index_screlease(const hsa_queue_t *queue, uint64_t count) {
  return __atomic_fetch_add(&((amd_queue_t *)queue)->write_dispatch_id, count, __ATOMIC_ACQ_REL);
}

uint64_t hsa_queue_load_write_index_relaxed(const hsa_queue_t *queue) {
  return __atomic_load_n(&((amd_queue_t *)queue)->write_dispatch_id, __ATOMIC_ACQUIRE);
}

uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t *queue) {
  return __atomic_load_n(&((amd_queue_t *)queue)->read_dispatch_id, __ATOMIC_ACQUIRE);
}

uint64_t hsa_queue_load_read_index_relaxed(const hsa_queue_t *queue) {
  return hsa_queue_load_read_index_scacquire(queue);
}
