/* Where a kernel's static buffers lie in shared memory. ptxas places them in the order of their
 * declarations, and pads the end to the alignment of the dynamic part if the module has one. */
#include "ir/gpu.h"
#include "support/map.h"

int64_t shared_alignment(int64_t bytes, int64_t declared, bool with_nvidia_ops) {
  enum { VECTOR_ALIGNMENT = 16, SWIZZLE_ALIGNMENT = 1024 };
  int64_t alignment = max_i64(declared, VECTOR_ALIGNMENT);
  if (!with_nvidia_ops) return alignment;
  int64_t largest_power_of_two_factor = bytes & -bytes;
  return max_i64(alignment, min_i64(largest_power_of_two_factor, SWIZZLE_ALIGNMENT));
}

static bool comes_before(const shared_buffer_t *a, const shared_buffer_t *b) {
  if (a->alignment != b->alignment) return a->alignment > b->alignment;
  return a->bytes > b->bytes;
}

/* By insertion, which keeps equal ones in their order, and so the PTX the same on every libc. */
void ir_sort_shared_buffers(shared_buffer_list_t *buffers) {
  for (size_t next = 1; next < buffers->count; next++) {
    shared_buffer_t moved = buffers->items[next];
    size_t at = next;
    for (; at && comes_before(&moved, &buffers->items[at - 1]); at--)
      buffers->items[at] = buffers->items[at - 1];
    buffers->items[at] = moved;
  }
}

typedef struct {
  MlirOperation kernels;
  map_t seen; /* globals and functions */
  shared_buffer_list_t buffers;
} survey_t;

static bool is_new(survey_t *survey, MlirOperation symbol) {
  if (!symbol.ptr || map_get(&survey->seen, symbol.ptr)) return false;
  map_put(&survey->seen, symbol.ptr, symbol.ptr);
  return true;
}

static void add_memref(survey_t *survey, MlirType type, int64_t declared) {
  LIST_PUSH(
      &survey->buffers,
      (shared_buffer_t){type_bytes(type), max_i64(declared, ir_buffer_alignment(type)), NULL});
}

static int64_t mbarrier_bytes(MlirType group) {
  const char *count = strstr(type_string(group), "num_barriers = ");
  return (int64_t)sizeof(uint64_t) * (count ? strtol(strchr(count, '=') + 1, NULL, 10) : 1);
}

static void add_buffers_of(survey_t *survey, MlirOperation function) {
  op_list_t ops = ir_collect_ops(function, "memref.get_global nvgpu.mbarrier.create func.call");
  LIST_EACH (op, ops) {
    if (op_is(*op, "func.call")) {
      MlirOperation callee = ir_find_symbol(survey->kernels, op_string_attr(*op, "callee"));
      if (is_new(survey, callee)) add_buffers_of(survey, callee);
      continue;
    }
    MlirType type = type_of(op_result(*op, 0));
    if (op_is(*op, "nvgpu.mbarrier.create")) {
      LIST_PUSH(&survey->buffers, (shared_buffer_t){mbarrier_bytes(type), sizeof(uint64_t), NULL});
      continue;
    }
    MlirOperation global = ir_find_symbol(survey->kernels, op_string_attr(*op, "name"));
    if (ir_in_workgroup_memory(type) && is_new(survey, global))
      add_memref(survey, type, op_int_attr(global, "alignment", 0));
  }
  LIST_FREE(&ops);
}

int64_t ir_static_shared_bytes(MlirOperation kernel) {
  survey_t survey = {.kernels = op_parent(kernel)};
  segment_t own = ir_workgroup_arguments(kernel);
  for (int i = 0; i < own.count; i++)
    add_memref(&survey, type_of(block_argument(op_body(kernel), own.first + i)), 0);
  add_buffers_of(&survey, kernel);
  map_free(&survey.seen);
  if (!survey.buffers.count) return 0; /* and no walk over all the module's kernels */
  bool with_nvidia_ops = ir_uses_nvidia_ops(survey.kernels);
  LIST_EACH (buffer, survey.buffers)
    buffer->alignment = shared_alignment(buffer->bytes, buffer->alignment, with_nvidia_ops);
  ir_sort_shared_buffers(&survey.buffers);
  int64_t end = 0;
  LIST_EACH (buffer, survey.buffers) end = round_up(end, buffer->alignment) + buffer->bytes;
  LIST_FREE(&survey.buffers);
  if (ir_contains_op(survey.kernels, "gpu.dynamic_shared_memory"))
    return round_up(end, DYNAMIC_SHARED_ALIGNMENT);
  return end;
}
