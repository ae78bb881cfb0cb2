/* Modules: from a file's text, in any language that we take, to verified MLIR. */
#include "api/objects.h"

#include "api/cuda_source.h"
#include "api/launcher.h"
#include "api/mosaic.h"
#include "api/source.h"
#include "frontends/ptx/ptx.h"
#include "frontends/tile/bytecode/program.h"
#include "ir/rewrite.h"
#include "tracking/instrument.h"

#include <errno.h>
#include <lockstep/derive.h>
#include <lockstep/tracking.h>

/* Passes look for functions at the top only. Transform scripts beside the code are left out. */
static void flatten(MlirOperation module) {
  FOR_EACH_OP (op, op_body(module)) {
    if (op_in_dialects(op, "transform pdl"))
      mlirOperationDestroy(op);
    else if (op_is(op, "builtin.module"))
      flatten(op);
  }
  FOR_EACH_OP (nested, op_body(module)) {
    if (!op_is(nested, "builtin.module")) continue;
    builder_t b = builder_before(nested);
    FOR_EACH_OP (op, op_body(nested)) {
      const char *name = symbol_name(op), *fresh = name;
      if (!*name || !ir_find_symbol(module, name).ptr) continue;
      while (ir_find_symbol(module, fresh).ptr || ir_find_symbol(nested, fresh).ptr)
        fresh = ir_fresh_symbol(module, fresh);
      mlirSymbolTableReplaceAllSymbolUses(string_ref(name), string_ref(fresh), nested);
      op_set_attr(op, "sym_name", string_attr(&b, fresh));
    }
    FOR_EACH_OP (op, op_body(nested)) ir_move_op(&b, op);
    if (op_has_attr(nested, "gpu.container_module"))
      op_set_attr(module, "gpu.container_module", unit_attr(&b));
    mlirOperationDestroy(nested);
  }
}

/* Takes `op`. */
static lockstep_module_t *module_wrap(lockstep_context_t *context, MlirOperation op,
                                      const char *name) {
  lockstep_module_t *module = NEW(lockstep_module_t);
  *module = (lockstep_module_t){
      .references = 1, .context = context_retain(context), .op = op, .name = string_copy(name)};
  FOR_EACH_OP (inner, op_body(op))
    if (!module->as_written.ptr && op_in_dialects(inner, "builtin transform pdl"))
      module->as_written = mlirOperationClone(op);
  flatten(op);
  return module;
}

lockstep_module_t *module_derive(const lockstep_module_t *from, MlirOperation op) {
  lockstep_module_t *module = module_wrap(from->context, op, from->name);
  module->origin = from->origin ? from->origin : (lockstep_module_t *)from;
  module->origin->references++;
  return module;
}

lockstep_context_t *lockstep_module_context(const lockstep_module_t *module) {
  if (!module) return NULL;
  return module->context;
}

const char *lockstep_module_name(const lockstep_module_t *module) {
  if (!module) return "";
  return module->name;
}

void lockstep_module_print(const lockstep_module_t *module, lockstep_writer_t write, void *user) {
  if (!module || !write) return;
  ir_print_op(module_as_written(module), write, user);
}

/* The parser names text from memory "-", which says nothing in a message. */
static void name_locations(MlirOperation module, const char *name) {
  MlirContext context = mlirOperationGetContext(module);
  op_list_t ops = ir_collect_ops(module, NULL);
  LIST_PUSH(&ops, module);
  LIST_EACH (op, ops) {
    place_t place = op_place(*op);
    if (place.file && same_string(place.file, "-"))
      mlirOperationSetLocation(*op, mlirLocationFileLineColGet(context, string_ref(name),
                                                               (unsigned)place.line,
                                                               (unsigned)place.column));
  }
  LIST_FREE(&ops);
}

static lockstep_status_t refuse_size(const lockstep_context_t *context, const char *name,
                                     lockstep_error_t *error) {
  return FAIL(error, LOCKSTEP_UNSUPPORTED,
              "%s: it has more than %lld bytes (--max-file-bytes raises the limit)", name,
              (long long)context->quota.file_bytes);
}

static lockstep_status_t parse(lockstep_context_t *context, const char *name, const text_t *source,
                               MlirOperation *out, lockstep_error_t *error) {
  /* The resources in bytecode need their alignment. */
  enum { PAGE = 4096 };
  bool needs_copy = source_is_bytecode(source->data, source->size);
  char *aligned = needs_copy ? aligned_alloc(PAGE, (source->size / PAGE + 1) * PAGE) : NULL;
  if (needs_copy && !aligned) return FAIL(error, LOCKSTEP_OUT_OF_MEMORY, "%s: out of memory", name);
  if (aligned) memcpy(aligned, source->data, source->size + 1);
  diagnostics_t diagnostics;
  diagnostics_begin(&diagnostics, context->mlir);
  diagnostics.file = name;
  MlirModule parsed = mlirModuleCreateParse(
      context->mlir, mlirStringRefCreate(aligned ? aligned : source->data, source->size));
  free(aligned);
  if (parsed.ptr) *out = mlirModuleGetOperation(parsed);
  return diagnostics_end(&diagnostics, parsed.ptr ? LOCKSTEP_OK : LOCKSTEP_INVALID_IR,
                         "this is not MLIR", error);
}

static lockstep_status_t create_from_ptx(lockstep_context_t *context, const char *source,
                                         size_t size, const char *name,
                                         lockstep_module_t **out_module, lockstep_error_t *error) {
  TRY(source_refuse_inner_nul(name, source, size, error));
  text_t text = {0};
  text_append(&text, source, size);
  MlirOperation op = NO_OP;
  ptx_module_t *ptx = NULL;
  lockstep_status_t status = api_ptx_wrap(context, name, &text, &op, &ptx, error);
  if (status != LOCKSTEP_OK) {
    text_free(&text);
    return status;
  }
  *out_module = module_wrap(context, op, name);
  (*out_module)->text = text;
  (*out_module)->ptx = ptx;
  return LOCKSTEP_OK;
}

/* The module's lines are those of the PTX, so it must not have the source's name. */
static lockstep_status_t create_from_cuda(lockstep_context_t *context, const char *source,
                                          size_t size, const char *name,
                                          lockstep_module_t **out_module, lockstep_error_t *error) {
  TRY(source_refuse_inner_nul(name, source, size, error));
  text_t ptx = {0}, ptx_name = {0};
  text_printf(&ptx_name, "%s (as PTX)", name);
  lockstep_status_t status =
      cuda_source_compile(name, source, size, context->cuda_flags, &ptx, error);
  if (status == LOCKSTEP_OK)
    status = create_from_ptx(context, ptx.data, ptx.size, ptx_name.data, out_module, error);
  text_free(&ptx);
  text_free(&ptx_name);
  return status;
}

/* Its kernels become MLIR once an entry says what they get. */
static lockstep_status_t create_from_tile(lockstep_context_t *context, const char *source,
                                          size_t size, const char *name,
                                          lockstep_module_t **out_module, lockstep_error_t *error) {
  tile_program_t *program = NULL;
  TRY(tile_program_read(source, size, name, context->quota.nesting, &program, error));
  MlirLocation location = mlirLocationFileLineColGet(context->mlir, string_ref(name), 1, 1);
  *out_module = module_wrap(context, mlirModuleGetOperation(mlirModuleCreateEmpty(location)), name);
  (*out_module)->tile = program;
  text_append(&(*out_module)->tile_bytecode, source, size);
  return LOCKSTEP_OK;
}

static lockstep_status_t create_from_mlir(lockstep_context_t *context, const char *source,
                                          size_t size, const char *name,
                                          lockstep_module_t **out_module, lockstep_error_t *error) {
  text_t text = {0};
  MlirOperation op = NO_OP;
  lockstep_status_t status = source_prepare(name, source, size, &context->quota, &text, error);
  if (status == LOCKSTEP_OK) status = parse(context, name, &text, &op, error);
  if (source_is_bytecode(source, size)) text_free(&text);
  if (status == LOCKSTEP_INVALID_IR && source_is_bytecode(source, size))
    source_add_bytecode_hint(source, size, error);
  else if (status == LOCKSTEP_INVALID_IR)
    source_add_syntax_hint(text.data, error);
  if (status == LOCKSTEP_OK) name_locations(op, name);
  if (status == LOCKSTEP_OK) status = mosaic_adopt_module(op, error);
  if (status != LOCKSTEP_OK) {
    if (op.ptr) mlirOperationDestroy(op);
    text_free(&text);
    return status;
  }
  *out_module = module_wrap(context, op, name);
  (*out_module)->text = text;
  return LOCKSTEP_OK;
}

static lockstep_status_t create_by_language(lockstep_context_t *context, const char *source,
                                            size_t size, const char *name,
                                            lockstep_module_t **out_module,
                                            lockstep_error_t *error) {
  if (tile_is_bytecode(source, size) || string_ends_with(name, ".tileirbc"))
    return create_from_tile(context, source, size, name, out_module, error);
  if ((size && ptx_is_ptx(source, size)) || string_ends_with(name, ".ptx"))
    return create_from_ptx(context, source, size, name, out_module, error);
  if (string_ends_with(name, ".cu"))
    return create_from_cuda(context, source, size, name, out_module, error);
  return create_from_mlir(context, source, size, name, out_module, error);
}

lockstep_status_t lockstep_module_create(lockstep_context_t *context, const void *source,
                                         size_t size, const char *name,
                                         lockstep_module_t **out_module, lockstep_error_t *error) {
  REQUIRE(out_module);
  *out_module = NULL;
  REQUIRE(context);
  REQUIRE(source || !size);
  if (!name) name = "<memory>";
  if (size > (size_t)context->quota.file_bytes) return refuse_size(context, name, error);
  text_t converted = {0};
  if (source_convert_utf16(source, size, &converted)) {
    source = converted.data;
    size = converted.size;
  }
  lockstep_status_t status = create_by_language(context, source, size, name, out_module, error);
  text_free(&converted);
  return status;
}

const char *lockstep_module_line(const lockstep_module_t *module, const char *file, int32_t line,
                                 size_t *out_size) {
  if (!module || !out_size) return "";
  if (module->origin) module = module->origin;
  const char *at =
      file && same_string(file, module->name) ? source_find_line(module->text.data, line) : NULL;
  *out_size = at ? strcspn(at, "\r\n") : 0;
  return at;
}

lockstep_status_t lockstep_module_load(lockstep_context_t *context, const char *path,
                                       lockstep_module_t **out_module, lockstep_error_t *error) {
  REQUIRE(out_module);
  *out_module = NULL;
  REQUIRE(context);
  REQUIRE(path);
  text_t source = {0};
  lockstep_status_t status;
  if (text_read_file_within(&source, path, (size_t)context->quota.file_bytes))
    status = lockstep_module_create(context, source.data, source.size, path, out_module, error);
  else if (errno == EFBIG)
    status = refuse_size(context, path, error);
  else
    status = FAIL(error, LOCKSTEP_NOT_FOUND, "%s: %s", path, strerror(errno));
  text_free(&source);
  return status;
}

lockstep_status_t lockstep_module_create_tracked(const lockstep_entry_t *entry,
                                                 const lockstep_allowances_t *given,
                                                 lockstep_module_t **out_module,
                                                 lockstep_error_t *error) {
  REQUIRE(out_module);
  *out_module = NULL;
  REQUIRE(entry);
  REQUIRE(given);
  lockstep_allowances_t allowances = {0};
  memory_copy_sized(&allowances, sizeof allowances, given);
  MlirOperation op = mlirOperationClone(entry->source);
  lockstep_status_t status = track_rounding(op, entry->name, &allowances, error);
  if (status == LOCKSTEP_OK)
    *out_module = module_derive(entry->module, op);
  else
    mlirOperationDestroy(op);
  return status;
}

void lockstep_module_destroy(lockstep_module_t *module) {
  if (!module || --module->references) return;
  LIST_EACH (entry, module->entries) entry_destroy(*entry);
  LIST_FREE(&module->entries);
  mlirOperationDestroy(module->op);
  if (module->as_written.ptr) mlirOperationDestroy(module->as_written);
  lockstep_module_destroy(module->origin);
  lockstep_context_destroy(module->context);
  ptx_module_destroy(module->ptx);
  tile_program_destroy(module->tile);
  text_free(&module->tile_bytecode);
  free(module->name);
  text_free(&module->text);
  free(module);
}
