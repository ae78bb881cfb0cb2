#include "api/objects.h"

#include "ir/rewrite.h"
#include "tracking/instrument.h"

#include <errno.h>
#include <lockstep/tracking.h>

lockstep_module_t *module_wrap(lockstep_context_t *context, MlirOperation op) {
  lockstep_module_t *module = NEW(lockstep_module_t);
  *module = (lockstep_module_t){.references = 1, .context = context_retain(context), .op = op};
  return module;
}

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
      if (!*name || !find_symbol(module, name).ptr) continue;
      while (find_symbol(module, fresh).ptr || find_symbol(nested, fresh).ptr)
        fresh = fresh_symbol(module, fresh);
      mlirSymbolTableReplaceAllSymbolUses(string_ref(name), string_ref(fresh), nested);
      op_set_attr(op, "sym_name", string_attr(&b, fresh));
    }
    FOR_EACH_OP (op, op_body(nested)) move_op(&b, op);
    if (op_has_attr(nested, "gpu.container_module"))
      op_set_attr(module, "gpu.container_module", unit_attr(&b));
    mlirOperationDestroy(nested);
  }
}

/* The parser names text from memory "-", which says nothing in a message. */
static void name_locations(MlirOperation module, const char *name) {
  MlirContext context = mlirOperationGetContext(module);
  op_list_t ops = collect_ops(module, NULL);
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

lockstep_status_t lockstep_module_create(lockstep_context_t *context, const void *source,
                                         size_t size, const char *name,
                                         lockstep_module_t **out_module, lockstep_error_t *error) {
  REQUIRE(out_module);
  *out_module = NULL;
  REQUIRE(context);
  REQUIRE(source || !size);
  if (!name) name = "<memory>";
  static const char byte_order_mark[] = "\xEF\xBB\xBF";
  size_t skipped = size >= 3 && memcmp(source, byte_order_mark, 3) == 0 ? 3 : 0;
  /* Text needs a NUL after it, and the resources in bytecode need their alignment. */
  enum { PAGE = 4096 };
  char *copy = aligned_alloc(PAGE, (size / PAGE + 1) * PAGE);
  if (!copy) return FAIL(error, LOCKSTEP_OUT_OF_MEMORY, "%s: out of memory", name);
  size -= skipped;
  if (size) memcpy(copy, (const char *)source + skipped, size);
  copy[size] = '\0';

  diagnostics_t diagnostics;
  diagnostics_begin(&diagnostics, context->mlir);
  diagnostics.file = name;
  MlirModule parsed = mlirModuleCreateParse(context->mlir, mlirStringRefCreate(copy, size));
  free(copy);
  TRY(diagnostics_end(&diagnostics, parsed.ptr ? LOCKSTEP_OK : LOCKSTEP_INVALID_IR,
                      "this is not MLIR", error));
  MlirOperation op = mlirModuleGetOperation(parsed);
  name_locations(op, name);
  flatten(op);
  *out_module = module_wrap(context, op);
  (*out_module)->name = copy_string(name);
  if (size && !memchr(source, '\0', size))
    text_append(&(*out_module)->text, (const char *)source + skipped, size);
  return LOCKSTEP_OK;
}

const char *lockstep_module_line(const lockstep_module_t *module, const char *file, int32_t line,
                                 size_t *out_size) {
  const char *at = module->name && file && line > 0 && same_string(file, module->name)
                       ? module->text.data
                       : NULL;
  while (at && --line && (at = strchr(at, '\n'))) at++;
  *out_size = at ? strcspn(at, "\r\n") : 0;
  return at;
}

lockstep_status_t lockstep_module_load(lockstep_context_t *context, const char *path,
                                       lockstep_module_t **out_module, lockstep_error_t *error) {
  REQUIRE(out_module);
  *out_module = NULL;
  REQUIRE(path);
  text_t source = {0};
  lockstep_status_t status =
      text_read_file(&source, path)
          ? lockstep_module_create(context, source.data, source.size, path, out_module, error)
          : FAIL(error, LOCKSTEP_NOT_FOUND, "%s: %s", path, strerror(errno));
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
  read_sized(&allowances, sizeof allowances, given);
  MlirOperation op = mlirOperationClone(entry->source);
  lockstep_status_t status = track_rounding(op, entry->name, &allowances, error);
  if (status == LOCKSTEP_OK)
    *out_module = module_wrap(entry->module->context, op);
  else
    mlirOperationDestroy(op);
  return status;
}

void lockstep_module_destroy(lockstep_module_t *module) {
  if (!module || --module->references) return;
  LIST_EACH (entry, module->entries) entry_destroy(*entry);
  LIST_FREE(&module->entries);
  mlirOperationDestroy(module->op);
  lockstep_context_destroy(module->context);
  free(module->name);
  text_free(&module->text);
  free(module);
}
