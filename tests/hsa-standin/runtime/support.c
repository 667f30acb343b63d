// The one lock, allocation and the clock.
#include "standin.h"

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void *checked(void *allocation) {
  if (!allocation) {
    WARN("%s", "out of host memory");
    abort();
  }
  return allocation;
}

void *zeroed(size_t size) {
  size = (size + 63) & ~(size_t)63;  // signals and queues need 64-byte alignment
  return memset(checked(aligned_alloc(64, size)), 0, size);
}

uint64_t now_ns(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000ull + t.tv_nsec;
}
