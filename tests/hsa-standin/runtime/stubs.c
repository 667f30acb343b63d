// Entry points that ignore their arguments.
#include "standin.h"

// The assembler name exports the symbol without restating its prototype.
#define ENTRY(name)                               \
  hsa_status_t entry_##name(void) __asm__(#name); \
  hsa_status_t entry_##name(void)
#define NO_OP(name) ENTRY(name) { return OK; }
#define UNSUPPORTED(name) ENTRY(name) { return WARN("%s is unsupported", #name), HSA_STATUS_ERROR; }

NO_OP(hsa_amd_agents_allow_access)
NO_OP(hsa_amd_coherency_set_type)
NO_OP(hsa_amd_memory_unlock)
NO_OP(hsa_amd_profiling_async_copy_enable)
NO_OP(hsa_amd_profiling_set_profiler_enabled)
NO_OP(hsa_amd_queue_cu_set_mask)
NO_OP(hsa_amd_queue_set_priority)
NO_OP(hsa_executable_freeze)
NO_OP(hsa_memory_deregister)
NO_OP(hsa_memory_register)
NO_OP(hsa_shut_down)

UNSUPPORTED(hsa_amd_image_create)
UNSUPPORTED(hsa_amd_interop_map_buffer)
UNSUPPORTED(hsa_amd_interop_unmap_buffer)
UNSUPPORTED(hsa_amd_ipc_memory_attach)
UNSUPPORTED(hsa_amd_ipc_memory_create)
UNSUPPORTED(hsa_amd_ipc_memory_detach)
UNSUPPORTED(hsa_amd_signal_value_pointer)
UNSUPPORTED(hsa_amd_svm_attributes_get)
UNSUPPORTED(hsa_amd_svm_attributes_set)
UNSUPPORTED(hsa_amd_svm_prefetch_async)
UNSUPPORTED(hsa_amd_vmem_address_free)
UNSUPPORTED(hsa_amd_vmem_address_reserve)
UNSUPPORTED(hsa_amd_vmem_export_shareable_handle)
UNSUPPORTED(hsa_amd_vmem_get_access)
UNSUPPORTED(hsa_amd_vmem_handle_create)
UNSUPPORTED(hsa_amd_vmem_handle_release)
UNSUPPORTED(hsa_amd_vmem_import_shareable_handle)
UNSUPPORTED(hsa_amd_vmem_map)
UNSUPPORTED(hsa_amd_vmem_set_access)
UNSUPPORTED(hsa_amd_vmem_unmap)
UNSUPPORTED(hsa_ext_image_create)
UNSUPPORTED(hsa_ext_image_create_with_layout)
UNSUPPORTED(hsa_ext_image_data_get_info)
UNSUPPORTED(hsa_ext_image_destroy)
UNSUPPORTED(hsa_ext_image_export)
UNSUPPORTED(hsa_ext_image_import)
UNSUPPORTED(hsa_ext_sampler_create)
UNSUPPORTED(hsa_ext_sampler_destroy)

// From HIP 7 on.
NO_OP(hsa_amd_agent_set_async_scratch_limit)
NO_OP(hsa_amd_enable_logging)
NO_OP(hsa_amd_register_system_event_handler)

UNSUPPORTED(hsa_amd_ais_file_read)
UNSUPPORTED(hsa_amd_ais_file_write)
UNSUPPORTED(hsa_amd_portable_export_dmabuf)
UNSUPPORTED(hsa_amd_vmem_address_reserve_align)
UNSUPPORTED(hsa_amd_vmem_retain_alloc_handle)
UNSUPPORTED(hsa_ext_sampler_create_v2)

hsa_status_t hsa_amd_memory_get_preferred_copy_engine(hsa_agent_t to, hsa_agent_t from,
                                                      uint32_t *value) {
  REPLY(uint32_t, 1);
}
