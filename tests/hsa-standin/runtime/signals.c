// Signals, and the handlers that wait on them.
#include "standin.h"

typedef struct Handler {
  struct Handler *next;
  hsa_signal_t signal;
  hsa_signal_condition_t condition;
  hsa_signal_value_t reference;
  hsa_amd_signal_handler callback;
  void *argument;
} Handler;

static Handler *handlers;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

int64_t value_of(hsa_signal_t signal) { return OBJECT(Signal, signal)->abi.value; }

bool satisfied(int64_t value, hsa_signal_condition_t condition, int64_t reference) {
  switch (condition) {
    case HSA_SIGNAL_CONDITION_EQ: return value == reference;
    case HSA_SIGNAL_CONDITION_NE: return value != reference;
    case HSA_SIGNAL_CONDITION_LT: return value < reference;
    default: return value >= reference;
  }
}

bool all_zero(const hsa_signal_t *signals, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (signals[i].handle && value_of(signals[i]) != 0) return false;
  return true;
}

void complete(hsa_signal_t handle, uint64_t started) {
  Signal *signal = OBJECT(Signal, handle);
  if (!signal) return;
  signal->abi.start_ts = started;
  signal->abi.end_ts = now_ns();
  signal->abi.value--;
}

static void release(hsa_signal_t handle) {
  Signal *signal = OBJECT(Signal, handle);
  if (--signal->references == 0) free(signal);
}

hsa_status_t hsa_amd_signal_create(hsa_signal_value_t initial, uint32_t consumer_count,
                                   const hsa_agent_t *consumers, uint64_t attributes,
                                   hsa_signal_t *out) {
  Signal *signal = zeroed(sizeof *signal);
  *signal = (Signal){{.kind = AMD_SIGNAL_KIND_USER, .value = initial}, .references = 1};
  out->handle = HANDLE(signal);
  return OK;
}

hsa_status_t hsa_signal_create(hsa_signal_value_t initial, uint32_t consumer_count,
                               const hsa_agent_t *consumers, hsa_signal_t *out) {
  return hsa_amd_signal_create(initial, consumer_count, consumers, 0, out);
}

hsa_status_t hsa_signal_destroy(hsa_signal_t signal) {
  if (!signal.handle) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  pthread_mutex_lock(&lock);
  release(signal);
  pthread_mutex_unlock(&lock);
  return OK;
}

hsa_signal_value_t hsa_signal_load_relaxed(hsa_signal_t signal) {
  pthread_mutex_lock(&lock);
  hsa_signal_value_t value = value_of(signal);
  pthread_mutex_unlock(&lock);
  return value;
}

void hsa_signal_store_screlease(hsa_signal_t signal, hsa_signal_value_t value) {
  pthread_mutex_lock(&lock);
  OBJECT(Signal, signal)->abi.value = value;
  settle_and_unlock();
}

void hsa_signal_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  hsa_signal_store_screlease(signal, value);
}

void hsa_signal_silent_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  hsa_signal_store_screlease(signal, value);
}

void hsa_signal_add_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  pthread_mutex_lock(&lock);
  OBJECT(Signal, signal)->abi.value += value;
  settle_and_unlock();
}

void hsa_signal_subtract_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  hsa_signal_add_relaxed(signal, -value);
}

hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t signal, hsa_signal_condition_t condition,
                                             hsa_signal_value_t reference, uint64_t timeout_ns,
                                             hsa_wait_state_t hint) {
  uint64_t until = now_ns() + (timeout_ns < INT64_MAX ? timeout_ns : INT64_MAX);
  struct timespec deadline = {(time_t)(until / 1000000000), (long)(until % 1000000000)};
  pthread_mutex_lock(&lock);
  OBJECT(Signal, signal)->references++;
  while (!satisfied(value_of(signal), condition, reference))
    if (pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline)) break;
  hsa_signal_value_t value = value_of(signal);
  release(signal);
  pthread_mutex_unlock(&lock);
  return value;
}

static void append_handler(Handler *handler) {
  Handler **link = &handlers;
  while (*link) link = &(*link)->next;
  handler->next = NULL;
  *link = handler;
}

hsa_status_t hsa_amd_signal_async_handler(hsa_signal_t signal, hsa_signal_condition_t condition,
                                          hsa_signal_value_t reference,
                                          hsa_amd_signal_handler callback, void *argument) {
  Handler *handler = zeroed(sizeof *handler);
  *handler = (Handler){NULL, signal, condition, reference, callback, argument};
  pthread_mutex_lock(&lock);
  OBJECT(Signal, signal)->references++;
  append_handler(handler);
  settle_and_unlock();
  return OK;
}

// Handlers take HIP's own locks, so they need a thread of their own.
void *run_handlers(void *unused) {
  pthread_mutex_lock(&lock);
  for (;;) {
    Handler **link = &handlers, *h;
    while ((h = *link) && !satisfied(value_of(h->signal), h->condition, h->reference))
      link = &h->next;
    if (!h) {
      pthread_cond_wait(&changed, &lock);
      continue;
    }
    *link = h->next;
    hsa_signal_value_t value = value_of(h->signal);
    pthread_mutex_unlock(&lock);
    bool again = h->callback(value, h->argument);
    pthread_mutex_lock(&lock);
    if (again) {
      append_handler(h);
    } else {
      release(h->signal);
      free(h);
    }
  }
  return NULL;
}

hsa_status_t hsa_amd_profiling_get_dispatch_time(hsa_agent_t agent, hsa_signal_t signal,
                                                 hsa_amd_profiling_dispatch_time_t *value) {
  const amd_signal_t *abi = OBJECT(amd_signal_t, signal);
  REPLY(hsa_amd_profiling_dispatch_time_t, abi->start_ts, abi->end_ts);
}

hsa_status_t hsa_amd_profiling_get_async_copy_time(hsa_signal_t signal,
                                                   hsa_amd_profiling_async_copy_time_t *value) {
  const amd_signal_t *abi = OBJECT(amd_signal_t, signal);
  REPLY(hsa_amd_profiling_async_copy_time_t, abi->start_ts, abi->end_ts);
}
