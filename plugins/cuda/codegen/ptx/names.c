/* MLIR lets a symbol be any string. PTX takes identifiers, and finds a kernel by its name alone. */
#include "codegen/ptx/ptx.h"

#include <ctype.h>

void ptx_append_name(text_t *text, const char *symbol) {
  /* ptxas refuses the first five as names. The rest are the driver's own functions. */
  static const char reserved[] = "_ A7 WARP_SZ function_name inlined_at "
                                 "__assertfail free malloc vprintf";
  text_t name = {0};
  for (const char *at = symbol; *at; at++)
    text_append(&name, isalnum((unsigned char)*at) ? at : "_", 1);
  if (!name.size || isdigit((unsigned char)*name.data) || string_is_one_of(name.data, reserved) ||
      starts_with(name.data, "__nv"))
    text_printf(text, "_");
  text_printf(text, "%s", name.size ? name.data : "kernel");
  text_free(&name);
}

static void rename_kernel(MlirOperation module, MlirOperation kernel, const char *name) {
  builder_t b = builder_before(kernel);
  MlirAttribute leaf = symbol_attr(&b, name);
  MlirAttribute reference =
      mlirSymbolRefAttrGet(b.context, string_ref(symbol_name(op_parent(kernel))), 1, &leaf);
  op_list_t launches = ir_collect_ops(module, "gpu.launch_func");
  LIST_EACH (launch, launches)
    if (ir_find_kernel(module, *launch).ptr == kernel.ptr)
      op_set_attr(*launch, "kernel", reference);
  LIST_FREE(&launches);
  op_set_attr(kernel, "sym_name", string_attr(&b, name));
}

void ptx_name_kernels(MlirOperation module) {
  op_list_t functions = ir_collect_ops(module, "gpu.func llvm.func");
  LIST_EACH (kernel, functions) {
    if (!op_has_attr(*kernel, "gpu.kernel")) continue;
    MlirOperation kernels = op_parent(*kernel);
    text_t name = {0};
    ptx_append_name(&name, symbol_name(*kernel));
    MlirOperation holder = ir_find_symbol(kernels, name.data);
    if (!holder.ptr)
      rename_kernel(module, *kernel, name.data);
    else if (holder.ptr != kernel->ptr)
      rename_kernel(module, *kernel, ir_fresh_symbol(kernels, name.data));
    text_free(&name);
  }
  LIST_FREE(&functions);
}
