/* What is left after the parallel work. The host keeps the control flow around launches, views, and
 * the arithmetic that those need. All else runs in one GPU thread, and its results are read back.
 */
#include "codegen/codegen.h"

static bool is_host_value_op(MlirOperation op) {
  return !operand_count(op) || op_reads_only_metadata(op) ||
         (result_count(op) && is_memref(type_of(op_result(op, 0)))) ||
         op_is(op, "memref.extract_aligned_pointer_as_index");
}

static void list_host_level(MlirOperation parent, op_list_t *ops) {
  for (int r = 0; r < region_count(parent); r++)
    FOR_EACH_BLOCK (block, mlirOperationGetRegion(parent, r))
      FOR_EACH_OP (op, block) {
        LIST_PUSH(ops, op);
        if (codegen_needs_host(op)) list_host_level(op, ops);
      }
}

static bool stands_in(const map_t *set, MlirOperation op) {
  while (op.ptr && !map_get(set, op.ptr)) op = op_parent(op);
  return op.ptr;
}

/* A value that leaves through a terminator is a result of the work, unless it steers the host. */
static bool host_needs(const map_t *on_device, MlirOperation op) {
  for (int i = 0; i < result_count(op); i++)
    FOR_EACH_USE (use, op_result(op, i)) {
      MlirOperation user = mlirOpOperandGetOwner(use);
      bool is_result = op_is(user, "func.return") ||
                       (op_is(user, "scf.yield") && !mlirTypeIsAIndex(type_of(op_result(op, i))));
      if (!is_result && !stands_in(on_device, user)) return true;
    }
  return false;
}

static map_t find_device_ops(const op_list_t *ops) {
  map_t on_device = {0}, from_device = {0};
  LIST_EACH (op, *ops) {
    if (!op_is_pure(*op) && !op_is_check(*op) && !op_is_terminator(*op) &&
        !codegen_needs_host(*op) && !op_is(*op, "memref.alloca"))
      map_put(&on_device, op->ptr, op->ptr);
    bool follows = map_get(&on_device, op->ptr);
    for (int i = 0; op_is_pure(*op) && i < operand_count(*op); i++)
      follows |= map_get(&from_device, defining_op(op_operand(*op, i)).ptr) != NULL;
    if (follows) map_put(&from_device, op->ptr, op->ptr);
  }
  for (size_t i = ops->count; i-- > 0;) {
    MlirOperation op = ops->items[i];
    if (!op_is_pure(op) || is_host_value_op(op) || host_needs(&on_device, op)) continue;
    if (map_get(&from_device, op.ptr) || !mlirTypeIsAIndex(type_of(op_result(op, 0))))
      map_put(&on_device, op.ptr, op.ptr);
  }
  map_free(&from_device);
  return on_device;
}

/* `source` has one element. */
static MlirValue read_back(builder_t *b, MlirValue source) {
  MlirValue cell = build_entry_alloca(
      b, memref_type_for(element_type(type_of(source)), NO_VALUES, mlirAttributeGetNull()));
  op_set_attr(defining_op(cell), HOST_BUFFER_ATTR, unit_attr(b));
  build_op(b, "gpu.memcpy", VALUES(cell, source), NO_TYPES, NO_ATTRS);
  return build_load(b, cell, NO_VALUES);
}

static void replace_load(MlirOperation load) {
  builder_t b = builder_before(load);
  MlirValue memref = op_operand(load, 0);
  layout_t layout = build_layout(&b, memref);
  MlirValue offset = layout.offset;
  for (size_t d = 0; d < layout.sizes.count; d++) {
    MlirValue index = op_operand(load, 1 + (int)d);
    MlirValue inside = build_cmpi(&b, "ult", index, layout.sizes.items[d]);
    build_op(&b, "cf.assert", VALUES(inside), NO_TYPES,
             ATTRS({"msg", string_attr(&b, "the index of a read is in bounds")}));
    offset = ix_add(&b, offset, ix_mul(&b, index, layout.strides.items[d]));
  }
  int64_t dynamic = mlirShapedTypeGetDynamicSize();
  MlirType type = mlirMemRefTypeGet(element_type(type_of(memref)), 0, NULL,
                                    mlirStridedLayoutAttrGet(b.context, dynamic, 0, NULL),
                                    mlirMemRefTypeGetMemorySpace(type_of(memref)));
  MlirAttribute none = mlirDenseI64ArrayGet(b.context, 0, NULL);
  MlirValue element =
      build_value(&b, "memref.reinterpret_cast", VALUES(layout.base, offset), type,
                  ATTRS(SEGMENTS(&b, 1, 1, 0, 0),
                        {"static_offsets", mlirDenseI64ArrayGet(b.context, 1, &dynamic)},
                        {"static_sizes", none}, {"static_strides", none}));
  layout_free(&layout);
  ir_replace_op(load, VALUES(read_back(&b, element)));
}

static bool is_used_outside(MlirValue value, const map_t *inside) {
  FOR_EACH_USE (use, value)
    if (!stands_in(inside, mlirOpOperandGetOwner(use))) return true;
  return false;
}

static void emit_kernel(const op_list_t *run, const map_t *members) {
  builder_t b = builder_after(run->items[run->count - 1]);
  b.location = mlirOperationGetLocation(run->items[0]);
  value_list_t results = {0}, cells = {0};
  LIST_EACH (op, *run)
    for (int i = 0; i < result_count(*op); i++) {
      if (!is_used_outside(op_result(*op, i), members)) continue;
      LIST_PUSH(&results, op_result(*op, i));
      LIST_PUSH(&cells, build_alloc(&b, type_of(op_result(*op, i)), NO_VALUES));
    }
  launch_t launch = kernel_begin(&b, "serial", ix(&b, 1), 1);
  map_t values = {0};
  LIST_EACH (op, *run) ir_clone_op(&b, *op, &values);
  for (size_t i = 0; i < results.count; i++)
    build_store(&b, bound_value(&values, results.items[i]), cells.items[i], NO_VALUES);
  kernel_end(&b, &launch);
  for (size_t i = 0; i < results.count; i++)
    mlirValueReplaceAllUsesOfWith(results.items[i], read_back(&b, cells.items[i]));
  for (size_t i = run->count; i-- > 0;) mlirOperationDestroy(run->items[i]);
  map_free(&values);
  LIST_FREE(&results);
  LIST_FREE(&cells);
}

static void end_run(op_list_t *run, map_t *members) {
  bool only_loads = true;
  LIST_EACH (op, *run) only_loads &= op_is(*op, "memref.load");
  if (!only_loads) emit_kernel(run, members);
  LIST_EACH (op, *run)
    if (only_loads) replace_load(*op);
  LIST_FREE(run);
  map_free(members);
}

/* A run's kernel stands at its end, so a host op inside it comes to run first. */
static bool may_run_first(MlirOperation op, const map_t *members) {
  bool may = op_is_pure(op) || op_is_check(op) || op_is_any(op, "memref.alloc memref.alloca");
  for (int i = 0; may && i < operand_count(op); i++)
    may = !map_get(members, defining_op(op_operand(op, i)).ptr);
  return may;
}

void serial_emit_kernels(MlirOperation function) {
  op_list_t ops = {0}, run = {0};
  list_host_level(function, &ops);
  map_t on_device = find_device_ops(&ops), members = {0};
  /* Every block ends in a terminator, and every nested one follows its op; both end a run. */
  LIST_EACH (op, ops) {
    if (map_get(&on_device, op->ptr)) {
      LIST_PUSH(&run, *op);
      map_put(&members, op->ptr, op->ptr);
    } else if (!may_run_first(*op, &members)) {
      end_run(&run, &members);
    }
  }
  map_free(&on_device);
  LIST_FREE(&ops);
}
