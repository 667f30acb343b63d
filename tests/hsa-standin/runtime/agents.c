// Start-up, and what the system and the pretend GPU say about themselves.
#include "standin.h"

static const Device devices[] = {
    {"mi300x", "AMD Instinct MI300X", "gfx942", ":sramecc+:xnack-", 0x4c, 0x74a1, 1,
     304, 4, 32, 64, 2100, 1300, 8192, {32, 4096, 262144}, 201310208},
    {"mi250x", "AMD Instinct MI250X", "gfx90a", ":sramecc+:xnack-", 0x3f, 0x740c, 1,
     110, 4, 32, 64, 1700, 1600, 4096, {16, 8192, 0}, 67092480},
    {"rx7900xtx", "Radeon RX 7900 XTX", "gfx1100", "", 0x41, 0x744c, 0,
     96, 2, 32, 32, 2482, 1249, 384, {32, 6144, 98304}, 25149440},
    {"rx7800xt", "Radeon RX 7800 XT", "gfx1101", "", 0x46, 0x747e, 0,
     60, 2, 32, 32, 2482, 1249, 256, {32, 4096, 65536}, 16000000},
    {"rx9060xt", "Radeon RX 9060 XT", "gfx1200", "", 0x48, 0x7590, 0,
     32, 2, 32, 32, 2482, 1249, 128, {32, 4096, 32768}, 16000000},
};

// HIP 7 asks for these, which the headers of ROCm 6 lack.
enum { AGENT_INFO_NUM_XCC = 0xa111, AGENT_INFO_SCRATCH_MAX = 0xa116, AGENT_INFO_SCRATCH_NOW = 0xa117 };

const Device *device;
char *log_path;
static char *isa_name;
static int gpu_count = 1;

static void initialize(void) {
  const char *key = getenv("HSA_STANDIN_DEVICE"), *path = getenv("HSA_STANDIN_LOG");
  if (!key || !*key) key = devices[0].key;
  for (size_t i = 0; i < COUNT(devices); i++)
    if (!strcmp(key, devices[i].key)) device = &devices[i];
  if (!device) {
    WARN("HSA_STANDIN_DEVICE=%s is not one of mi300x, mi250x, rx7900xtx, rx7800xt, rx9060xt", key);
    return;
  }
  const char *count = getenv("HSA_STANDIN_GPUS");
  if (count && *count) gpu_count = atoi(count);
  if (path && *path) log_path = checked(strdup(path));
  pthread_t thread;
  if (asprintf(&isa_name, "amdgcn-amd-amdhsa--%s%s", device->arch, device->features) < 0 ||
      pthread_create(&thread, NULL, run_handlers, NULL))
    device = NULL;
  else
    pthread_detach(thread);
}

hsa_status_t hsa_init(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize);
  return device ? OK : HSA_STATUS_ERROR;
}

hsa_status_t hsa_status_string(hsa_status_t status, const char **value) {
  REPLY(const char *, status == OK ? "success" : "error from the HSA stand-in");
}

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void *value) {
  switch (attribute) {
    case HSA_SYSTEM_INFO_TIMESTAMP: REPLY(uint64_t, now_ns());
    case HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY: REPLY(uint64_t, 1000000000);
    case HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED:
    case HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT:
    case HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED: REPLY(bool, false);
    default: WARN("unknown system attribute %#x", attribute);
  }
  return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

hsa_status_t hsa_system_extension_supported(uint16_t extension, uint16_t major, uint16_t minor,
                                            bool *value) {
  REPLY(bool, false);
}

hsa_status_t hsa_agent_extension_supported(uint16_t extension, hsa_agent_t agent, uint16_t major,
                                           uint16_t minor, bool *value) {
  REPLY(bool, false);
}

hsa_status_t hsa_system_get_major_extension_table(uint16_t extension, uint16_t major, size_t size,
                                                  void *table) {
  return HSA_STATUS_ERROR;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void *), void *data) {
  hsa_status_t status = visit((hsa_agent_t){CPU}, data);
  for (int i = 0; i < gpu_count && status == OK; i++) status = visit((hsa_agent_t){GPU + i}, data);
  return status;
}

hsa_status_t hsa_agent_iterate_isas(hsa_agent_t agent, hsa_status_t (*visit)(hsa_isa_t, void *),
                                    void *data) {
  return KIND(agent) == GPU ? visit((hsa_isa_t){GPU}, data) : OK;
}

hsa_status_t hsa_isa_get_info_alt(hsa_isa_t isa, hsa_isa_info_t attribute, void *value) {
  if (attribute == HSA_ISA_INFO_NAME_LENGTH) REPLY(uint32_t, strlen(isa_name) + 1);
  if (attribute == HSA_ISA_INFO_NAME) return strcpy(value, isa_name), OK;
  return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *value) {
  typedef uint16_t Dimensions[3];
  typedef uint32_t Caches[4];
  const Device *d = device;
  unsigned number = agent.handle - CPU;
  if (attribute == HSA_AGENT_INFO_DEVICE)
    REPLY(uint32_t, KIND(agent) == GPU ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU);
  switch (KIND(agent) == GPU ? (int)attribute : -1) {
    case HSA_AGENT_INFO_NAME: return strcpy(value, d->arch), OK;
    case HSA_AGENT_INFO_PROFILE: REPLY(uint32_t, HSA_PROFILE_BASE);
    case HSA_AGENT_INFO_VERSION_MAJOR:
    case HSA_AGENT_INFO_VERSION_MINOR: REPLY(uint16_t, 1);
    case HSA_AGENT_INFO_WAVEFRONT_SIZE: REPLY(uint32_t, d->wave_size);
    case HSA_AGENT_INFO_WORKGROUP_MAX_SIZE: REPLY(uint32_t, MAX_WORKGROUP);
    case HSA_AGENT_INFO_WORKGROUP_MAX_DIM:
      REPLY(Dimensions, MAX_WORKGROUP, MAX_WORKGROUP, MAX_WORKGROUP);
    case HSA_AGENT_INFO_QUEUE_MAX_SIZE: REPLY(uint32_t, MAX_QUEUE_PACKETS);
    case HSA_AGENT_INFO_CACHE_SIZE:
      REPLY(Caches, d->cache_kib[0] * KIB, d->cache_kib[1] * KIB, d->cache_kib[2] * KIB);
    case HSA_AGENT_INFO_EXTENSIONS: return memset(value, 0, 128), OK;  // so no images
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME: return strcpy(value, d->product), OK;
    case HSA_AMD_AGENT_INFO_UUID: return sprintf(value, "GPU-%016x", number), OK;
    case HSA_AMD_AGENT_INFO_CHIP_ID: REPLY(uint32_t, d->chip_id);
    case HSA_AMD_AGENT_INFO_ASIC_REVISION: REPLY(uint32_t, d->revision);
    case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT:
    case HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT: REPLY(uint32_t, d->compute_units);
    case HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU: REPLY(uint32_t, d->simds_per_cu);
    case HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU: REPLY(uint32_t, d->waves_per_cu);
    case HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES: REPLY(bool, true);
    case HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY: REPLY(uint32_t, d->clock_mhz);
    case HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY: REPLY(uint64_t, 100000000);
    case HSA_AMD_AGENT_INFO_CACHELINE_SIZE: REPLY(uint32_t, 64);
    case HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY: REPLY(uint32_t, d->memory_mhz);
    case HSA_AMD_AGENT_INFO_MEMORY_WIDTH: REPLY(uint32_t, d->bus_bits);
    case HSA_AMD_AGENT_INFO_MEMORY_AVAIL: REPLY(uint64_t, free_vram());
    case HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES: REPLY(uint64_t, 0);
    case HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS: REPLY(bool, false);
    case HSA_AMD_AGENT_INFO_HDP_FLUSH: REPLY(hsa_amd_hdp_flush_t, NULL, NULL);
    case HSA_AMD_AGENT_INFO_NUM_SDMA_ENG: REPLY(uint32_t, 2);
    case AGENT_INFO_NUM_XCC: REPLY(uint32_t, d->compute_units == 304 ? 8 : 1);
    case AGENT_INFO_SCRATCH_MAX: REPLY(uint64_t, 1ULL << 32);
    case AGENT_INFO_SCRATCH_NOW: REPLY(uint64_t, 1ULL << 30);
    case HSA_AMD_AGENT_INFO_DRIVER_NODE_ID: REPLY(uint32_t, number);
    case HSA_AMD_AGENT_INFO_DOMAIN: REPLY(uint32_t, 0);
    case HSA_AMD_AGENT_INFO_BDFID: REPLY(uint32_t, number << 8);
    default: WARN("unknown agent attribute %#x", attribute);
  }
  return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}
