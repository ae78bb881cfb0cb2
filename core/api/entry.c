/* Entries: choosing a module's function, cutting a copy of the module down to what that needs,
 * and refusing what no backend could run. */
#include "api/objects.h"

#include "api/source.h"
#include "ir/tile.h"
#include "jit/program.h"
#include "lower/llvm_entries.h"

#include <lockstep/derive.h>
#include <lockstep/tile.h>
#include <lockstep/tracking.h>

static bool is_defined_function(MlirOperation op) {
  return op_is_any(op, "func.func llvm.func") && op_body(op).ptr &&
         !starts_with(symbol_name(op), "_mlir_ciface_");
}

static bool is_called(MlirOperation module, MlirOperation function, bool counting_itself) {
  bool called = false;
  op_list_t calls = ir_collect_ops(module, "func.call llvm.call");
  LIST_EACH (call, calls)
    called |= same_string(op_string_attr(*call, "callee"), symbol_name(function)) &&
              (counting_itself || !op_is_inside(*call, function));
  LIST_FREE(&calls);
  return called;
}

static bool is_root(MlirOperation module, MlirOperation op) {
  return is_defined_function(op) && !same_string(op_string_attr(op, "sym_visibility"), "private") &&
         !is_called(module, op, false);
}

const char *lockstep_module_entry_name(const lockstep_module_t *module, size_t index) {
  if (!module) return NULL;
  FOR_EACH_OP (op, op_body(module->op))
    if (is_root(module->op, op) && index-- == 0) return symbol_name(op);
  return NULL;
}

static bool names_bare_kernel(MlirOperation module, const char *name, bool has_functions) {
  op_list_t kernels = ir_collect_ops(module, "gpu.func");
  bool names = false;
  LIST_EACH (kernel, kernels)
    names |= name ? same_string(symbol_name(*kernel), name) : !has_functions;
  LIST_FREE(&kernels);
  return names;
}

static lockstep_status_t choose_function(MlirOperation module, const char *name, MlirOperation *out,
                                         lockstep_error_t *error) {
  int roots = 0;
  text_t choices = {0};
  FOR_EACH_OP (op, op_body(module)) {
    if (!is_defined_function(op)) continue;
    text_printf(&choices, "%s%s", choices.size ? ", " : "", symbol_name(op));
    if (name || !is_root(module, op)) continue;
    roots++;
    *out = op;
  }
  if (name)
    *out = ir_find_symbol(module, name + (name[0] == '@'));
  else if (roots != 1)
    *out = ir_find_symbol(module, "main");
  const char *file = op_place(module).file ? op_place(module).file : "the module";
  lockstep_status_t status = LOCKSTEP_NOT_FOUND;
  if (out->ptr && is_defined_function(*out))
    status = LOCKSTEP_OK;
  else if (names_bare_kernel(module, choices.size ? name : NULL, choices.size))
    error_set(error,
              "%s: a gpu.func with no host code needs a grid and a block (--grid and --block, or "
              "lockstep_module_find_kernel)",
              file);
  else if (!choices.size)
    error_set(error, "%s: there is no func.func with a body", file);
  else if (name)
    error_set(error, "%s: there is no function '%s'; the choices are: %s", file, name,
              choices.data);
  else
    error_set(error, "%s: name the entry; the choices are: %s", file, choices.data);
  text_free(&choices);
  return status;
}

static bool has_encoding(MlirValue value) {
  return mlirTypeIsARankedTensor(type_of(value)) &&
         mlirRankedTensorTypeGetEncoding(type_of(value)).ptr;
}

/* Bufferization would drop a sparse encoding without a word. */
static bool uses_encoding(MlirOperation op) {
  bool uses = false;
  for (int i = 0; i < operand_count(op); i++) uses |= has_encoding(op_operand(op, i));
  return uses;
}

static bool is_unknown(MlirOperation op) {
  return !mlirContextIsRegisteredOperation(mlirOperationGetContext(op), string_ref(op_name(op)));
}

static bool lacks_its_data(MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(op); i++) {
    MlirAttribute attr = mlirOperationGetAttribute(op, i).attribute;
    if (mlirAttributeIsADenseResourceElements(attr) &&
        (int64_t)ir_resource_bytes(attr).size !=
            type_bytes(element_type(mlirAttributeGetType(attr))) *
                element_count(mlirAttributeGetType(attr)))
      return true;
  }
  return false;
}

static lockstep_status_t check_ranks(MlirOperation module, int most, lockstep_error_t *error) {
  lockstep_status_t status = LOCKSTEP_OK;
  op_list_t ops = ir_collect_ops(module, NULL);
  LIST_EACH (op, ops)
    for (int i = 0; status == LOCKSTEP_OK && i < result_count(*op); i++) {
      MlirType type = type_of(op_result(*op, i));
      if (mlirTypeIsAShaped(type) && mlirShapedTypeHasRank(type) && rank_of(type) > most)
        status = FAIL_AT(error, LOCKSTEP_UNSUPPORTED, *op,
                         "this value has rank %d, and the limit is %d (--max-rank raises it)",
                         rank_of(type), most);
    }
  LIST_FREE(&ops);
  return status;
}

static lockstep_status_t refuse_unsupported(const lockstep_entry_t *entry,
                                            lockstep_error_t *error) {
  MlirOperation refused = ir_find_op(entry->source, is_unknown);
  if (refused.ptr) {
    ir_set_error_at(error, refused, "'%s' is not an op of any dialect that is loaded",
                    op_name(refused));
    source_add_syntax_hint(entry->module->text.data, error);
    return LOCKSTEP_UNSUPPORTED;
  }
  if ((refused = ir_find_op(entry->source, uses_encoding)).ptr)
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, refused,
                   "tensors with an encoding, such as a sparse one, are not supported");
  if ((refused = ir_find_op(entry->source, lacks_its_data)).ptr)
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, refused,
                   "this dense_resource was elided, or the file has not as much data for it as its "
                   "type needs; export the module with its weights");
  return check_ranks(entry->source, entry->module->context->quota.rank, error);
}

static lockstep_status_t cut_down(lockstep_entry_t *entry, lockstep_error_t *error) {
  builder_t b = builder_at_end(entry->source);
  FOR_EACH_OP (op, op_body(entry->source)) /* Upstream does not see the uses of these. */
    if (*symbol_name(op) && !op_is_any(op, "gpu.binary tosa.variable"))
      op_set_attr(op, "sym_visibility", string_attr(&b, "private"));
  MlirOperation function = ir_find_symbol(entry->source, entry->name);
  mlirOperationRemoveAttributeByName(function, string_ref("sym_visibility"));
  TRY(run_passes(entry->source, "symbol-dce", error));

  TRY(refuse_unsupported(entry, error));
  if (!is_called(entry->source, function, true)) {
    op_set_attr(function, DISTINCT_ARGUMENTS_ATTR, unit_attr(&b));
    signature_widen_odd_integers(function);
  }
  return LOCKSTEP_OK;
}

static bool has_open_sizes(const lockstep_entry_t *entry) {
  for (size_t i = 0; i < entry->argument_count; i++) {
    const lockstep_param_t *info = &entry->params[i].info;
    if (info->rank == LOCKSTEP_UNRANKED ||
        (info->kind == LOCKSTEP_SCALAR && info->dtype.code == kDLInt))
      return true;
    for (int d = 0; d < info->rank; d++)
      if (info->shape[d] == LOCKSTEP_DYNAMIC) return true;
  }
  return false;
}

lockstep_status_t entry_create(lockstep_module_t *module, MlirOperation source, const char *name,
                               lockstep_entry_t **out_entry, lockstep_error_t *error) {
  lockstep_entry_t *entry = NEW(lockstep_entry_t);
  *entry = (lockstep_entry_t){.module = module, .name = name, .source = source};
  MlirOperation found = ir_find_symbol(source, name);
  MlirOperation function = op_is(found, "llvm.func") ? lower_wrap_llvm_function(found) : found;
  lockstep_status_t status;
  if (function.ptr)
    status = signature_describe_function(function, &entry->params, &entry->argument_count,
                                         &entry->result_count, error);
  else
    status = FAIL_AT(error, LOCKSTEP_UNSUPPORTED, found,
                     "@%s takes or returns pointers, and what they point to is not known; give the "
                     "module as it was before its functions were lowered, with --pipeline",
                     name);
  for (size_t i = 0; status == LOCKSTEP_OK && i < entry->argument_count; i++)
    entry->params[i].info.uses = api_find_uses(block_argument(op_body(function), (int)i));
  if (status == LOCKSTEP_OK) status = cut_down(entry, error);
  if (status != LOCKSTEP_OK) {
    if (error && !strstr(error->message, "\nhint: ")) source_add_syntax_hint(NULL, error);
    entry_destroy(entry);
    return status;
  }
  if (has_open_sizes(entry)) {
    MlirOperation scratch = mlirOperationClone(entry->source);
    sizes_infer(scratch, entry->name, entry->params);
    mlirOperationDestroy(scratch);
  }
  LIST_PUSH(&module->entries, entry);
  *out_entry = entry;
  return LOCKSTEP_OK;
}

lockstep_status_t lockstep_module_find_entry(lockstep_module_t *module, const char *name,
                                             const lockstep_entry_t **out_entry,
                                             lockstep_error_t *error) {
  REQUIRE(out_entry);
  *out_entry = NULL;
  REQUIRE(module);
  if (module->tile)
    return lockstep_module_find_tile_entry(
        module, &(lockstep_tile_entry_t){sizeof(lockstep_tile_entry_t), .name = name}, out_entry,
        error);
  MlirOperation function = NO_OP;
  TRY(choose_function(module->op, name, &function, error));
  LIST_EACH (known, module->entries)
    if (!(*known)->wraps_kernel && same_string((*known)->name, symbol_name(function)))
      *out_entry = *known;
  if (*out_entry) return LOCKSTEP_OK;
  return entry_create(module, mlirOperationClone(module->op), symbol_name(function),
                      (lockstep_entry_t **)out_entry, error);
}

/* Without what cut_down added. */
static void restore_entry(MlirOperation module, const char *name) {
  mlirOperationRemoveAttributeByName(ir_find_symbol(module, name),
                                     string_ref(DISTINCT_ARGUMENTS_ATTR));
}

lockstep_status_t entry_derive(const lockstep_entry_t *entry, MlirOperation changed,
                               const lockstep_entry_t **out_entry, lockstep_error_t *error) {
  *out_entry = NULL;
  restore_entry(changed, entry->name);
  lockstep_module_t *module = module_derive(entry->module, changed);
  lockstep_status_t status = ir_verify_op(changed, error);
  if (status == LOCKSTEP_OK)
    status = lockstep_module_find_entry(module, entry->name, out_entry, error);
  if (status != LOCKSTEP_OK) lockstep_module_destroy(module);
  return status;
}

void lockstep_entry_print(const lockstep_entry_t *entry, lockstep_writer_t write, void *user) {
  if (!entry || !write) return;
  MlirOperation copy = mlirOperationClone(entry->source);
  restore_entry(copy, entry->name);
  ir_print_op(copy, write, user);
  mlirOperationDestroy(copy);
}

lockstep_module_t *lockstep_entry_module(const lockstep_entry_t *entry) {
  if (!entry) return NULL;
  return entry->module;
}

void entry_destroy(lockstep_entry_t *entry) {
  program_destroy(entry->shape_function);
  if (entry->inlined.ptr) mlirOperationDestroy(entry->inlined);
  mlirOperationDestroy(entry->source);
  free(entry->params);
  free(entry);
}

lockstep_source_t entry_source(const lockstep_entry_t *entry, const lockstep_options_t *options) {
  return (lockstep_source_t){sizeof(lockstep_source_t), entry->module->context, entry->source,
                             entry->name, options};
}

const char *lockstep_entry_name(const lockstep_entry_t *entry) {
  if (!entry) return "";
  return entry->name;
}
size_t lockstep_entry_argument_count(const lockstep_entry_t *entry) {
  if (!entry) return 0;
  return entry->argument_count;
}
size_t lockstep_entry_result_count(const lockstep_entry_t *entry) {
  if (!entry) return 0;
  return entry->result_count;
}

const lockstep_param_t *lockstep_entry_argument(const lockstep_entry_t *entry, size_t index) {
  if (!entry) return NULL;
  return index < entry->argument_count ? &entry->params[index].info : NULL;
}

const lockstep_param_t *lockstep_entry_result(const lockstep_entry_t *entry, size_t index) {
  if (!entry) return NULL;
  return index < entry->result_count ? &entry->params[entry->argument_count + index].info : NULL;
}

bool lockstep_entry_launches_kernels(const lockstep_entry_t *entry) {
  if (!entry) return false;
  return op_has_attr(entry->source, TILE_MODULE_ATTR) ||
         ir_contains_op(entry->source, "gpu.launch gpu.launch_func");
}

static bool may_accumulate(MlirOperation op) {
  if (op_is_any(op, "arith.addf math.fma")) return op_in_dialects(op_parent(op), "linalg");
  return op_in_dialects(op, "tosa") && result_count(op);
}

static bool has_narrow_sum(MlirOperation op) {
  if (!may_accumulate(op)) return false;
  MlirType type = element_type(type_of(op_result(op, 0)));
  return mlirTypeIsAFloat(type) && ir_bit_width(type) == 16;
}

bool lockstep_entry_has_narrow_sums(const lockstep_entry_t *entry) {
  if (!entry) return false;
  return ir_find_op(entry->source, has_narrow_sum).ptr;
}
