// The dispatch log.
#include "standin.h"

// Each line is one append, so processes can share a log and readers can
// truncate or delete it between launches.
static void log_dispatch(const hsa_queue_t *queue, int gpu, const hsa_kernel_dispatch_packet_t *p,
                         const Symbol *kernel, bool builtin) {
  char *line;
  size_t length;
  FILE *text = checked(open_memstream(&line, &length));
  fputs("{\"kernel\":\"", text);
  for (size_t i = 0, end = strlen(kernel->name) - strlen(".kd"); i < end; i++) {
    unsigned char c = kernel->name[i];
    fprintf(text, c < ' ' || c == '"' || c == '\\' ? "\\u%04x" : "%c", c);
  }
  fprintf(text,
          "\",\"gpu\":%d,\"workgroup\":[%u,%u,%u],\"grid\":[%u,%u,%u],\"group_segment_size\":%u,"
          "\"private_segment_size\":%u,\"cooperative\":%s,\"builtin\":%s,\"kernarg\":\"",
          gpu, p->workgroup_size_x, p->workgroup_size_y, p->workgroup_size_z, p->grid_size_x,
          p->grid_size_y, p->grid_size_z, p->group_segment_size, p->private_segment_size,
          queue->type == HSA_QUEUE_TYPE_COOPERATIVE ? "true" : "false",
          builtin ? "true" : "false");
  const Descriptor *descriptor = kernel->address;
  for (size_t i = 0; i < descriptor->kernarg_size; i++)
    fprintf(text, "%02x", ((const uint8_t *)p->kernarg_address)[i]);
  fputs("\"}\n", text);
  fclose(text);

  int fd = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (fd < 0 || write(fd, line, length) != (ssize_t)length) {
    WARN("cannot append to %s: %s", log_path, strerror(errno));
    abort();  // a missing line would read as a launch that never happened
  }
  close(fd);
  free(line);
}

void dispatch(const hsa_queue_t *queue, int gpu, const hsa_kernel_dispatch_packet_t *packet) {
  const Symbol *kernel = find_kernel(packet->kernel_object);
  if (!kernel) {
    WARN("%s", "dispatch of a kernel that is not loaded");
    abort();
  }
  bool builtin = !strncmp(kernel->name, BUILTIN_PREFIX, strlen(BUILTIN_PREFIX));
  if (log_path) log_dispatch(queue, gpu, packet, kernel, builtin);
  if (builtin) run_builtin(kernel->name + strlen(BUILTIN_PREFIX), packet->kernarg_address);
}
