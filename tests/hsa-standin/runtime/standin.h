// A stand-in for libhsa-runtime64.so.1 that lets AMD's unmodified HIP runtime
// run without a GPU. It presents one CPU agent and some like GPUs, backs all
// memory with host pages, and logs kernel dispatch packets instead of running
// them. It never rejects a packet, so every launch verdict is HIP's own.
#pragma once

#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#define OK HSA_STATUS_SUCCESS
#define PAGE ((size_t)4096)
#define KIB ((size_t)1024)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define HANDLE(pointer) ((uint64_t)(uintptr_t)(pointer))
#define OBJECT(type, wrapper) ((type *)(uintptr_t)(wrapper).handle)
// Answers a *_get_info query through its `value` parameter.
#define REPLY(type, ...) return memcpy(value, &(type){__VA_ARGS__}, sizeof(type)), OK
#define WARN(format, ...) fprintf(stderr, "hsa-standin: " format "\n", __VA_ARGS__)

// ---- support.c ----

// Guards every list and all signal and queue state. Never held across a callback.
extern pthread_mutex_t lock;

void *checked(void *allocation);
void *zeroed(size_t size);
uint64_t now_ns(void);

// ---- agents.c ----

typedef struct {
  const char *key, *product, *arch, *features;
  uint32_t elf_mach, chip_id, revision;
  uint32_t compute_units, simds_per_cu, waves_per_cu, wave_size;
  uint32_t clock_mhz, memory_mhz, bus_bits, cache_kib[3];
  size_t vram_kib;
} Device;

// The same on all three devices.
enum { MAX_WORKGROUP = 1024, LDS_BYTES = 65536, MAX_QUEUE_PACKETS = 131072 };
enum { CPU = 1, GPU = 2 };  // agent handles; further GPUs follow the first, and share its pools
#define KIND(agent) ((agent).handle == CPU ? CPU : GPU)

extern const Device *device;
extern char *log_path;

// ---- memory.c ----

void *map_pages(size_t size);
size_t free_vram(void);

// ---- code_objects.c ----

// The fields of the 64-byte AMDHSA kernel descriptor that are needed here.
typedef struct {
  uint32_t group_size, private_size, kernarg_size;
  uint8_t unused[44];
  uint16_t properties;
  uint8_t tail[6];
} Descriptor;
enum { USES_DYNAMIC_STACK = 1 << 11 };

typedef struct Symbol {
  struct Symbol *next;
  char *name;
  void *address;
  size_t size;
  bool kernel, constant;
} Symbol;

const Symbol *find_kernel(uint64_t descriptor);

// ---- builtins.c ----

typedef struct {
  char *base;
  size_t row_pitch, slice_pitch;
} Surface;

typedef struct {
  Surface dst, src;
  size_t row_bytes, rows, slices;
} Box;

#define BUILTIN_PREFIX "__amd_rocclr_"

void copy_box(Box box);
void run_builtin(const char *name, const void *kernarg);

// ---- signals.c ----

typedef struct {
  amd_signal_t abi;  // HIP reads the timestamps through the signal handle
  int references;
} Signal;

extern pthread_cond_t changed;

int64_t value_of(hsa_signal_t signal);
bool satisfied(int64_t value, hsa_signal_condition_t condition, int64_t reference);
bool all_zero(const hsa_signal_t *signals, size_t count);
void complete(hsa_signal_t handle, uint64_t started);
void *run_handlers(void *unused);

// ---- queues.c, copies.c, dispatch.c ----

void settle_and_unlock(void);
bool step_copies(void);
void dispatch(const hsa_queue_t *queue, int gpu, const hsa_kernel_dispatch_packet_t *packet);
