// HIP implements memset and many copies with built-in kernels. Their effect is
// reproduced here; the structs are their argument layouts in HIP 6.3.
#include "standin.h"

void copy_box(Box box) {
  for (size_t z = 0; z < box.slices; z++)
    for (size_t y = 0; y < box.rows; y++)
      memmove(box.dst.base + z * box.dst.slice_pitch + y * box.dst.row_pitch,
              box.src.base + z * box.src.slice_pitch + y * box.src.row_pitch, box.row_bytes);
}

static void fill(char *dst, size_t size, const char *pattern, size_t period) {
  size_t done = period < size ? period : size;
  memcpy(dst, pattern, done);
  for (; done && done < size; done *= 2)
    memcpy(dst + done, dst, done < size - done ? done : size - done);
}

void run_builtin(const char *name, const void *kernarg) {
  if (!strcmp(name, "copyBuffer.kd")) {
    const struct { char *src, *dst; uint64_t size; } *a = kernarg;
    memmove(a->dst, a->src, a->size);
  } else if (!strcmp(name, "fillBufferAligned.kd")) {
    const struct { char *begin, *pattern; uint32_t units, unit; char *end; } *a = kernarg;
    fill(a->begin, a->end - a->begin, a->pattern, (size_t)a->units * a->unit);
  } else if (!strcmp(name, "fillBufferAligned2D.kd")) {
    // dst[i] is non-null for the one element width, 2^i bytes, that is in use.
    const struct { char *dst[4], *pattern; uint32_t units; uint64_t start, bytes, rows, pitch; }
        *a = kernarg;
    for (int i = 0; i < 4; i++)
      for (size_t y = 0; a->dst[i] && y < a->rows; y++)
        fill(a->dst[i] + ((a->start + y * a->pitch) << i), a->bytes, a->pattern, a->units << i);
  } else if (!strcmp(name, "copyBufferRect.kd") || !strcmp(name, "copyBufferRectAligned.kd")) {
    typedef struct { uint64_t row, slice, start, unused; } Layout;
    const struct { char *src, *dst; uint64_t pad[2]; Layout from, to; uint64_t x, y, z, unit; }
        *a = kernarg;
    size_t u = a->unit;
    copy_box((Box){{a->dst + a->to.start * u, a->to.row * u, a->to.slice * u},
                   {a->src + a->from.start * u, a->from.row * u, a->from.slice * u},
                   a->x * u, a->y, a->z});
  } else if (strcmp(name, "initHeap.kd") && strcmp(name, "gwsInit.kd")) {
    WARN("built-in kernel %s has no effect", name);
  }
}
