/* From gpu.func to func.func: ids and shared memory are read from the thread's record, and each op
 * that involves other threads calls the machine. */
#include "ref/model/machine.h"

#include "jit/runtime_names.h"
#include "lower/lower.h"
#include "tracking/instrument.h"

typedef struct {
  kernel_table_t *table;
  kernel_t facts;       /* of the gpu.module in hand; all its kernels share them */
  map_t shared_offsets; /* of its workgroup globals, plus 1 */
  MlirValue ids;        /* in the function in hand */
} converter_t;

static MlirValue read_id(builder_t *b, const converter_t *c, int position) {
  return build_load(b, c->ids, VALUES(ix(b, position)));
}

static MlirValue build_site(builder_t *b, converter_t *c, MlirOperation op) {
  c->facts.waits = true;
  LIST_PUSH(&c->table->sites, (site_t){op_place(op), op_name(op)});
  return ix(b, (int64_t)c->table->sites.count - 1);
}

static int64_t place_shared(int64_t *used, MlirType type, int64_t alignment) {
  int64_t offset = round_up(*used, max_i64(alignment, 16));
  *used = offset + type_bytes(type);
  return offset;
}

static MlirValue shared_at(builder_t *b, const converter_t *c, int64_t offset, MlirType type) {
  return build_memref_over(b, ix_plus(b, read_id(b, c, ID_SHARED), offset), type, NO_VALUES);
}

static MlirValue convert_id(builder_t *b, const converter_t *c, MlirOperation op) {
  int axis = op_has_attr(op, "dimension") ? op_enum_attr(op, "dimension")[0] - 'x' : 0;
  if (op_is(op, "gpu.thread_id")) return read_id(b, c, ID_THREAD + axis);
  if (op_is(op, "gpu.block_id")) return read_id(b, c, ID_BLOCK + axis);
  if (op_is(op, "gpu.block_dim")) return read_id(b, c, ID_BLOCK_SIZE + axis);
  if (op_is(op, "gpu.grid_dim")) return read_id(b, c, ID_GRID_SIZE + axis);
  if (op_is(op, "gpu.lane_id")) return ix_rem(b, read_id(b, c, ID_RANK), ix(b, WARP_SIZE));
  if (op_is(op, "gpu.dynamic_shared_memory"))
    return build_memref_over(b, read_id(b, c, ID_DYNAMIC_SHARED), type_of(op_result(op, 0)),
                             VALUES(read_id(b, c, ID_DYNAMIC_SHARED_BYTES)));
  uintptr_t offset = op_is(op, "memref.get_global")
                         ? (uintptr_t)map_get(&c->shared_offsets, op_string_attr(op, "name"))
                         : 0;
  return offset ? shared_at(b, c, (int64_t)offset - 1, type_of(op_result(op, 0))) : NO_VALUE;
}

static void convert_shuffle(builder_t *b, converter_t *c, MlirOperation op) {
  const char *mode = op_enum_attr(op, "mode");
  int code = same_string(mode, "xor")    ? SHUFFLE_XOR
             : same_string(mode, "up")   ? SHUFFLE_UP
             : same_string(mode, "down") ? SHUFFLE_DOWN
                                         : SHUFFLE_IDX;
  MlirValue operands[] = {build_site(b, c, op), ix(b, code), NO_VALUE, NO_VALUE, NO_VALUE};
  for (int i = 0; i < 3; i++) operands[2 + i] = build_resize(b, op_operand(op, i), index_type(b));
  MlirValue both =
      op_result(build_call(b, MODEL_SHUFFLE, (values_t){operands, 5}, TYPES(index_type(b))), 0);
  replace_op(op, VALUES(build_resize(b, both, int_type(b, 32)),
                        build_cmpi(b, "ugt", both, ix(b, UINT32_MAX))));
}

static void note_atomic(builder_t *b, converter_t *c, MlirOperation op) {
  bool commutes = atomic_commutes(op);
  c->facts.orders_blocks |= !commutes;
  if (commutes || !enclosing_op(op, "scf.while").ptr) return;
  c->facts.waits = true;
  build_call(b, MODEL_YIELD, NO_VALUES, NO_TYPES);
}

static void convert_op(converter_t *c, MlirOperation op) {
  builder_t b = builder_before(op);
  memory_access_t access;
  if (match_access(op, &access) && access.atomic) note_atomic(&b, c, op);
  /* Without optimisation, every value gets a slot on the stack. */
  for (int i = 0; i < result_count(op); i++)
    c->facts.stack_bytes +=
        16 + (op_is(op, "memref.alloca") || !is_memref(type_of(op_result(op, i)))
                  ? 2 * type_bytes(type_of(op_result(op, i)))
                  : 256);

  MlirValue id = convert_id(&b, c, op);
  if (id.ptr) {
    replace_op(op, VALUES(id));
  } else if (op_is(op, "gpu.shuffle")) {
    convert_shuffle(&b, c, op);
  } else if (op_is(op, "gpu.barrier")) {
    build_call(&b, MODEL_BARRIER, VALUES(build_site(&b, c, op)), NO_TYPES);
    mlirOperationDestroy(op);
  } else if (op_is(op, "gpu.return")) {
    value_list_t operands = op_operands(op);
    build_op(&b, "func.return", VALUES_OF(operands), NO_TYPES, NO_ATTRS);
    LIST_FREE(&operands);
    mlirOperationDestroy(op);
  }
}

/* Moves the body to a new function of the outer module, and returns how much shared memory it
 * needs. */
static int64_t convert_function(converter_t *c, MlirOperation source, MlirOperation module,
                                const char *name) {
  builder_t b = builder_at_end(module);
  b.location = mlirOperationGetLocation(source);
  MlirOperation function = build_function(&b, name, NO_TYPES, NO_TYPES, (MlirBlock){NULL});
  op_set_attr(function, "function_type", op_attr(source, "function_type"));
  op_set_attr(function, DEVICE_CODE_ATTR, unit_attr(&b));
  mlirRegionTakeBody(mlirOperationGetRegion(function, 0), mlirOperationGetRegion(source, 0));
  op_list_t ops = collect_ops(function, NULL);

  b = builder_at_start(function);
  MlirValue record = op_result(build_call(&b, MODEL_IDS, NO_VALUES, TYPES(index_type(&b))), 0);
  c->ids = build_memref_at(
      &b, record, memref_type_for(index_type(&b), VALUES(ix(&b, ID_COUNT)), mlirAttributeGetNull()),
      NO_VALUES);
  int64_t shared_bytes = c->facts.shared_bytes;
  MlirBlock body = op_body(function);
  segment_t workgroup = op_is(source, "gpu.func") ? workgroup_arguments(source)
                                                  : (segment_t){argument_count(body), 0};
  for (int i = 0; argument_count(body) > workgroup.first; i++) {
    MlirType type = type_of(block_argument(body, workgroup.first));
    MlirValue buffer = i < workgroup.count
                           ? shared_at(&b, c, place_shared(&shared_bytes, type, 0), type)
                           : build_entry_alloca(&b, type);
    if (i >= workgroup.count) c->facts.stack_bytes += type_bytes(type);
    mlirValueReplaceAllUsesOfWith(block_argument(body, workgroup.first), buffer);
    mlirBlockEraseArgument(body, (unsigned)workgroup.first);
  }
  LIST_EACH (op, ops) convert_op(c, *op);
  LIST_FREE(&ops);
  return shared_bytes;
}

/* Gives a gpu.module's functions and globals names that the outer module lacks. */
static void qualify_symbols(MlirOperation kernels, MlirOperation module) {
  FOR_EACH_OP (op, op_body(kernels)) {
    if (op_is(op, "gpu.func") || starts_with(symbol_name(op), "lockstep.") ||
        (op_is(op, "func.func") && !op_body(op).ptr) || !find_symbol(module, symbol_name(op)).ptr)
      continue;
    text_t name = {0};
    text_printf(&name, "%s.%s", symbol_name(kernels), symbol_name(op));
    builder_t b = builder_before(op);
    mlirSymbolTableReplaceAllSymbolUses(string_ref(symbol_name(op)), string_ref(name.data),
                                        kernels);
    op_set_attr(op, "sym_name", string_attr(&b, name.data));
    text_free(&name);
  }
}

static void move_symbols(converter_t *c, MlirOperation kernels, MlirOperation module) {
  FOR_EACH_OP (op, op_body(kernels)) {
    MlirType type =
        op_is(op, "memref.global") ? mlirTypeAttrGetValue(op_attr(op, "type")) : (MlirType){NULL};
    if (type.ptr && in_workgroup_memory(type)) {
      int64_t offset = place_shared(&c->facts.shared_bytes, type, op_int_attr(op, "alignment", 0));
      map_put(&c->shared_offsets, symbol_name(op), (const void *)(uintptr_t)(offset + 1));
    }
  }
  FOR_EACH_OP (op, op_body(kernels)) {
    if (op_is(op, "gpu.func") || map_get(&c->shared_offsets, symbol_name(op)) ||
        find_symbol(module, symbol_name(op)).ptr)
      continue;
    builder_t b = builder_at_end(module);
    if (op_is(op, "func.func") && op_body(op).ptr)
      convert_function(c, op, module, symbol_name(op));
    else
      move_op(&b, op);
  }
}

static void convert_module(MlirOperation kernels, const lockstep_launch_t *launches,
                           kernel_table_t *table) {
  enum { RUNTIME_STACK_BYTES = 96 << 10 };
  MlirOperation module = op_parent(kernels);
  /* A tracked module's atomics are plain accesses. */
  converter_t c = {table,
                   {.stack_bytes = RUNTIME_STACK_BYTES,
                    .orders_blocks = op_has_attr(module, TRACKED_MODULE_ATTR)},
                   {0},
                   NO_VALUE};
  check_accesses(kernels);
  qualify_symbols(kernels, module);
  move_symbols(&c, kernels, module);
  kernel_t of_functions = c.facts;
  for (size_t i = 0; i < table->kernels.count; i++) {
    if (launches[i].module != symbol_name(kernels)) continue;
    size_t first = 0;
    while (launches[first].module != launches[i].module ||
           launches[first].kernel != launches[i].kernel)
      first++;
    table->function_of.items[i] = first;
    if (first == i) {
      text_t name = {0};
      text_printf(&name, KERNEL_PREFIX "%zu", i);
      c.facts = of_functions;
      c.facts.shared_bytes =
          convert_function(&c, find_symbol(kernels, launches[i].kernel), module, name.data);
      text_free(&name);
    }
    table->kernels.items[i] = first == i ? c.facts : table->kernels.items[first];
  }
  map_free(&c.shared_offsets);
}

static bool is_unmodelled(MlirOperation op) {
  return op_in_dialects(op, "gpu nvgpu nvvm") && !op_is(op, "gpu.module") &&
         !enclosing_op(op, "gpu.module").ptr;
}

lockstep_status_t convert_kernels(MlirOperation module, const lockstep_launch_t *launches,
                                  size_t launch_count, kernel_table_t *table,
                                  lockstep_error_t *error) {
  for (size_t i = 0; i < launch_count; i++) {
    LIST_PUSH(&table->kernels, (kernel_t){0});
    LIST_PUSH(&table->function_of, i);
  }
  FOR_EACH_OP (op, op_body(module))
    if (op_is(op, "gpu.module")) convert_module(op, launches, table);
  MlirOperation refused = find_op(module, is_unmodelled);
  return refused.ptr ? FAIL_AT(error, LOCKSTEP_UNSUPPORTED, refused, "the GPU model lacks '%s'",
                               op_name(refused))
                     : LOCKSTEP_OK;
}
