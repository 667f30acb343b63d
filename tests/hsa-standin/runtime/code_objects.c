// Loads code objects and answers questions about their symbols.
#include "standin.h"

typedef struct Executable {
  struct Executable *next;
  Symbol *symbols;
  char *image;
  size_t image_size;
} Executable;

typedef struct {
  const char *bytes;
  size_t size;
} Reader;

static Executable *executables;

static void add_symbol(Executable *executable, const char *name, Symbol fields) {
  Symbol *symbol = zeroed(sizeof *symbol);
  *symbol = fields;
  symbol->name = checked(strdup(name));
  pthread_mutex_lock(&lock);
  symbol->next = executable->symbols;
  executable->symbols = symbol;
  pthread_mutex_unlock(&lock);
}

static bool fits(uint64_t offset, uint64_t length, uint64_t total) {
  return offset <= total && length <= total - offset;
}

static bool load_segments(Executable *executable, const Reader *file, const Elf64_Ehdr *elf) {
  if (!fits(elf->e_phoff, elf->e_phnum * sizeof(Elf64_Phdr), file->size)) return false;
  const Elf64_Phdr *first = (const void *)(file->bytes + elf->e_phoff), *end = first + elf->e_phnum;
  size_t size = 0;
  for (const Elf64_Phdr *p = first; p < end; p++) {
    if (p->p_type != PT_LOAD) continue;
    if (!fits(p->p_offset, p->p_filesz, file->size) || p->p_filesz > p->p_memsz ||
        !fits(p->p_vaddr, p->p_memsz, SIZE_MAX))
      return false;
    if (p->p_vaddr + p->p_memsz > size) size = p->p_vaddr + p->p_memsz;
  }
  if (!(executable->image = map_pages(size))) return false;
  executable->image_size = size;
  for (const Elf64_Phdr *p = first; p < end; p++)
    if (p->p_type == PT_LOAD)
      memcpy(executable->image + p->p_vaddr, file->bytes + p->p_offset, p->p_filesz);
  return true;
}

// Exported data objects are variables, or kernel descriptors if named "*.kd".
static bool load_symbols(Executable *executable, const Reader *file, const Elf64_Ehdr *elf) {
  if (!fits(elf->e_shoff, elf->e_shnum * sizeof(Elf64_Shdr), file->size)) return false;
  const Elf64_Shdr *sections = (const void *)(file->bytes + elf->e_shoff), *table = NULL;
  for (size_t i = 0; i < elf->e_shnum; i++)
    if (sections[i].sh_type == SHT_DYNSYM) table = &sections[i];
  if (!table || table->sh_link >= elf->e_shnum) return false;
  const Elf64_Shdr *strings = &sections[table->sh_link];
  if (!fits(table->sh_offset, table->sh_size, file->size) ||
      !fits(strings->sh_offset, strings->sh_size, file->size) || strings->sh_size == 0 ||
      file->bytes[strings->sh_offset + strings->sh_size - 1] != '\0')
    return false;

  const Elf64_Sym *first = (const void *)(file->bytes + table->sh_offset);
  size_t count = table->sh_size / sizeof *first;
  for (const Elf64_Sym *s = first; s < first + count; s++) {
    if (ELF64_ST_TYPE(s->st_info) != STT_OBJECT || !s->st_shndx || s->st_shndx >= elf->e_shnum)
      continue;
    if (s->st_name >= strings->sh_size || !fits(s->st_value, s->st_size, executable->image_size))
      return false;
    const char *name = file->bytes + strings->sh_offset + s->st_name, *dot = strrchr(name, '.');
    add_symbol(executable, name,
               (Symbol){.address = executable->image + s->st_value,
                        .size = s->st_size,
                        .kernel = dot && !strcmp(dot, ".kd") && s->st_size == sizeof(Descriptor),
                        .constant = !(sections[s->st_shndx].sh_flags & SHF_WRITE)});
  }
  return true;
}

hsa_status_t hsa_executable_load_agent_code_object(hsa_executable_t handle, hsa_agent_t agent,
                                                   hsa_code_object_reader_t reader,
                                                   const char *options,
                                                   hsa_loaded_code_object_t *loaded) {
  Executable *executable = OBJECT(Executable, handle);
  const Reader *file = OBJECT(Reader, reader);
  const Elf64_Ehdr *elf = (const void *)file->bytes;
  if (file->size < sizeof *elf || memcmp(elf->e_ident, ELFMAG, SELFMAG) ||
      elf->e_machine != EM_AMDGPU)
    return HSA_STATUS_ERROR_INVALID_CODE_OBJECT;
  if ((elf->e_flags & 0xff) != device->elf_mach || executable->image)
    return HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS;
  if (!load_segments(executable, file, elf) || !load_symbols(executable, file, elf))
    return HSA_STATUS_ERROR_INVALID_CODE_OBJECT;
  if (loaded) loaded->handle = handle.handle;
  return OK;
}

hsa_status_t hsa_code_object_reader_create_from_memory(const void *bytes, size_t size,
                                                       hsa_code_object_reader_t *out) {
  Reader *reader = zeroed(sizeof *reader);
  *reader = (Reader){bytes, size};
  out->handle = HANDLE(reader);
  return OK;
}

hsa_status_t hsa_code_object_reader_destroy(hsa_code_object_reader_t reader) {
  free(OBJECT(Reader, reader));
  return OK;
}

hsa_status_t hsa_executable_create_alt(hsa_profile_t profile,
                                       hsa_default_float_rounding_mode_t rounding,
                                       const char *options, hsa_executable_t *out) {
  Executable *executable = zeroed(sizeof *executable);
  pthread_mutex_lock(&lock);
  executable->next = executables;
  executables = executable;
  pthread_mutex_unlock(&lock);
  out->handle = HANDLE(executable);
  return OK;
}

hsa_status_t hsa_executable_destroy(hsa_executable_t handle) {
  Executable *executable = OBJECT(Executable, handle), **link = &executables;
  pthread_mutex_lock(&lock);
  while (*link != executable) link = &(*link)->next;
  *link = executable->next;
  pthread_mutex_unlock(&lock);
  for (Symbol *symbol = executable->symbols, *next; symbol; symbol = next) {
    next = symbol->next;
    free(symbol->name);
    free(symbol);
  }
  if (executable->image) munmap(executable->image, executable->image_size);
  free(executable);
  return OK;
}

hsa_status_t hsa_executable_agent_global_variable_define(hsa_executable_t handle, hsa_agent_t agent,
                                                         const char *name, void *address) {
  add_symbol(OBJECT(Executable, handle), name, (Symbol){.address = address});
  return OK;
}

hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t handle, const char *name,
                                               const hsa_agent_t *agent,
                                               hsa_executable_symbol_t *out) {
  Symbol *symbol = OBJECT(Executable, handle)->symbols;
  while (symbol && strcmp(symbol->name, name)) symbol = symbol->next;
  out->handle = HANDLE(symbol);
  return symbol ? OK : HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
}

hsa_status_t hsa_executable_iterate_symbols(
    hsa_executable_t handle,
    hsa_status_t (*visit)(hsa_executable_t, hsa_executable_symbol_t, void *), void *data) {
  hsa_status_t status = OK;
  for (Symbol *s = OBJECT(Executable, handle)->symbols; s && status == OK; s = s->next)
    status = visit(handle, (hsa_executable_symbol_t){HANDLE(s)}, data);
  return status;
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t handle,
                                            hsa_executable_symbol_info_t attribute, void *value) {
  const Symbol *symbol = OBJECT(Symbol, handle);
  const Descriptor *descriptor = symbol->address;
  switch (attribute) {
    case HSA_EXECUTABLE_SYMBOL_INFO_TYPE:
      REPLY(uint32_t, symbol->kernel ? HSA_SYMBOL_KIND_KERNEL : HSA_SYMBOL_KIND_VARIABLE);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT:
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS: REPLY(uint64_t, HANDLE(symbol->address));
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK:
      REPLY(bool, symbol->kernel && (descriptor->properties & USES_DYNAMIC_STACK));
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE: REPLY(uint32_t, symbol->size);
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST:
      REPLY(bool, !symbol->kernel && symbol->constant);
    default: WARN("unknown symbol attribute %d", attribute);
  }
  return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

const Symbol *find_kernel(uint64_t descriptor) {
  for (Executable *executable = executables; executable; executable = executable->next)
    for (Symbol *symbol = executable->symbols; symbol; symbol = symbol->next)
      if (symbol->kernel && HANDLE(symbol->address) == descriptor) return symbol;
  return NULL;
}
