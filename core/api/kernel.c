/* A gpu.func as an entry: a host function is made that launches it. */
#include "api/objects.h"
#include "ir/gpu.h"
#include "ir/passes.h"

static lockstep_status_t choose_kernel(const lockstep_module_t *module, MlirOperation source,
                                       const char *name, MlirOperation *out,
                                       lockstep_error_t *error) {
  op_list_t functions = ir_collect_ops(source, "gpu.func");
  text_t choices = {0};
  int matches = 0;
  LIST_EACH (function, functions) {
    if (!op_has_attr(*function, "gpu.kernel")) continue;
    text_t full = {0};
    text_printf(&full, "%s::%s", symbol_name(op_parent(*function)), symbol_name(*function));
    text_printf(&choices, "%s%s", choices.size ? ", " : "", full.data);
    if (!name || same_string(name + (*name == '@'), symbol_name(*function)) ||
        same_string(name, full.data)) {
      *out = *function;
      matches++;
    }
    text_free(&full);
  }
  const char *file = module->name ? module->name : "the module";
  if (!choices.size)
    error_set(error, "%s: there is no gpu.func kernel to give a grid and a block to", file);
  else if (!matches)
    error_set(error, "%s: there is no kernel '%s'; the choices are: %s", file, name, choices.data);
  else if (matches > 1)
    error_set(error, "%s: name the kernel; the choices are: %s", file, choices.data);
  text_free(&choices);
  LIST_FREE(&functions);
  return matches == 1 ? LOCKSTEP_OK : LOCKSTEP_NOT_FOUND;
}

/* Code that was promised one size is wrong at any other. */
static lockstep_status_t check_promise(MlirOperation kernel, const char *attribute,
                                       const int64_t *sizes, lockstep_error_t *error) {
  MlirAttribute known = op_attr(kernel, attribute);
  for (int d = 0; known.ptr && d < 3; d++)
    if (mlirDenseI32ArrayGetElement(known, d) != sizes[d])
      return FAIL_AT(error, LOCKSTEP_INVALID_ARGUMENT, kernel,
                     "@%s has a %s of %d in %c, and got %lld", symbol_name(kernel), attribute,
                     mlirDenseI32ArrayGetElement(known, d), 'x' + d, (long long)sizes[d]);
  return LOCKSTEP_OK;
}

/* The function takes the kernel's name, which something else may have. */
static void free_name(MlirOperation source, const char *name) {
  MlirOperation holder = ir_find_symbol(source, name);
  if (!holder.ptr) return;
  builder_t b = builder_before(holder);
  const char *fresh = ir_fresh_symbol(source, name);
  mlirSymbolTableReplaceAllSymbolUses(string_ref(name), string_ref(fresh), source);
  op_set_attr(holder, "sym_name", string_attr(&b, fresh));
}

static void push_sizes(builder_t *b, const int64_t sizes[3], value_list_t *operands) {
  for (int d = 0; d < 3; d++) LIST_PUSH(operands, ix(b, sizes[d]));
}

static void build_launcher(MlirOperation source, MlirOperation kernel,
                           const lockstep_geometry_t *geometry) {
  free_name(source, symbol_name(kernel));
  builder_t b = builder_at_end(source);
  b.location = mlirOperationGetLocation(kernel);
  op_set_attr(source, "gpu.container_module", unit_attr(&b));
  type_list_t types = {0};
  for (int i = 0; i < ir_workgroup_arguments(kernel).first; i++)
    LIST_PUSH(&types, type_of(block_argument(op_body(kernel), i)));
  b = builder_at_end(build_function(&b, symbol_name(kernel), TYPES_OF(types), NO_TYPES,
                                    ir_create_block(&b, TYPES_OF(types))));
  int32_t clustered = geometry->cluster[0] * geometry->cluster[1] * geometry->cluster[2] != 1;
  value_list_t operands = {0};
  push_sizes(&b, geometry->grid, &operands);
  push_sizes(&b, geometry->block, &operands);
  if (clustered) push_sizes(&b, geometry->cluster, &operands);
  LIST_PUSH(&operands, build_i32(&b, geometry->shared_bytes));
  for (size_t i = 0; i < types.count; i++) LIST_PUSH(&operands, block_argument(b.block, (int)i));
  MlirAttribute leaf = symbol_attr(&b, symbol_name(kernel));
  build_op(&b, "gpu.launch_func", VALUES_OF(operands), NO_TYPES,
           ATTRS({"kernel", mlirSymbolRefAttrGet(
                                b.context, string_ref(symbol_name(op_parent(kernel))), 1, &leaf)},
                 SEGMENTS(&b, 0, 1, 1, 1, 1, 1, 1, clustered, clustered, clustered, 1,
                          (int32_t)types.count, 0)));
  build_op(&b, "func.return", NO_VALUES, NO_TYPES, NO_ATTRS);
  LIST_FREE(&types);
  LIST_FREE(&operands);
}

/* A size that was left at 0 becomes 1. False if one is out of range. */
static bool settle_sizes(int64_t sizes[3], int64_t most) {
  for (int d = 0; d < 3; d++) {
    if (sizes[d] < 0 || sizes[d] > most) return false;
    if (sizes[d] == 0) sizes[d] = 1;
  }
  return true;
}

lockstep_status_t lockstep_module_find_kernel(lockstep_module_t *module, const char *name,
                                              const lockstep_geometry_t *given,
                                              const lockstep_entry_t **out_entry,
                                              lockstep_error_t *error) {
  REQUIRE(out_entry);
  *out_entry = NULL;
  REQUIRE(module);
  REQUIRE(given);
  lockstep_geometry_t geometry = LOCKSTEP_GEOMETRY_INIT;
  memory_copy_sized(&geometry, sizeof geometry, given);
  bool valid = given->struct_size >= offsetof(lockstep_geometry_t, shared_bytes) &&
               geometry.shared_bytes >= 0 && geometry.shared_bytes <= INT32_MAX &&
               settle_sizes(geometry.grid, INT64_MAX) && settle_sizes(geometry.block, INT64_MAX) &&
               settle_sizes(geometry.cluster, UINT16_MAX);
  if (!valid)
    return FAIL(
        error, LOCKSTEP_INVALID_ARGUMENT,
        "a geometry starts from LOCKSTEP_GEOMETRY_INIT, and has no negative or overflowing size");
  MlirOperation source = mlirOperationClone(module->op);
  MlirOperation kernel = NO_OP;
  lockstep_status_t status = choose_kernel(module, source, name, &kernel, error);
  if (status == LOCKSTEP_OK)
    status = check_promise(kernel, "known_block_size", geometry.block, error);
  if (status == LOCKSTEP_OK)
    status = check_promise(kernel, "known_grid_size", geometry.grid, error);
  if (status != LOCKSTEP_OK) {
    mlirOperationDestroy(source);
    return status;
  }
  build_launcher(source, kernel, &geometry);
  lockstep_entry_t *entry = NULL;
  TRY(entry_create(module, source, symbol_name(kernel), &entry, error));
  entry->wraps_kernel = true;
  *out_entry = entry;
  return LOCKSTEP_OK;
}
