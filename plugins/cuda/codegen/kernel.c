/* A generated kernel is built in place, with the host's values in reach. At its end it is cut off
 * from them: each that it uses becomes an argument, or is computed again inside. */
#include "codegen/codegen.h"

#define GENERATED_MODULE "lockstep_kernels"

MlirOperation codegen_generated_module(MlirOperation module) {
  MlirOperation kernels = ir_find_symbol(module, GENERATED_MODULE);
  if (kernels.ptr) return kernels;
  builder_t b = builder_at_end(module);
  MlirBlock body = ir_create_block(&b, NO_TYPES);
  op_set_attr(module, "gpu.container_module", unit_attr(&b));
  return build_with_regions(&b, "gpu.module", NO_VALUES, NO_TYPES,
                            ATTRS({"sym_name", string_attr(&b, GENERATED_MODULE)}), &body, 1);
}

/* Programmatic dependent launch: the GPU sets up the next kernel's blocks while this one runs. They
 * touch no memory until it has ended, so only the gap between the two is gone. */
static void build_launch_overlap(builder_t *b) {
  mlirContextGetOrLoadDialect(b->context, string_ref("nvvm"));
  static const char *const actions[] = {"wait", "launch_dependents"};
  for (size_t i = 0; i < COUNT_OF(actions); i++)
    build_op(b, "nvvm.griddepcontrol", NO_VALUES, NO_TYPES,
             ATTRS({"kind", ir_parse_attr(b, "#nvvm<grid_dep_action %s>", actions[i])}));
}

static bool awaits_earlier(MlirOperation kernel) {
  FOR_EACH_OP (op, op_body(kernel)) {
    builder_t b = builder_before(op);
    if (op_is(op, "nvvm.griddepcontrol"))
      return mlirAttributeEqual(op_attr(op, "kind"),
                                ir_parse_attr(&b, "#nvvm<grid_dep_action wait>"));
    if (!op_is_pure(op) && !op_is_any(op, "memref.alloca llvm.mlir.zero llvm.mlir.undef")) break;
  }
  return false;
}

bool kernel_await_earlier(MlirOperation kernels) {
  FOR_EACH_OP (op, op_body(kernels))
    if (op_has_attr(op, "gpu.kernel") && !awaits_earlier(op)) return false;
  return true;
}

launch_t kernel_begin(builder_t *b, const char *strategy, MlirValue blocks, int threads) {
  launch_t launch = {
      .outside = *b, .threads = threads, .cluster = 1, .blocks = blocks, .shared_bytes = ix(b, 0)};
  MlirOperation kernels = codegen_generated_module(b->table);
  text_t stem = {0};
  ptx_append_name(&stem, strategy);
  text_printf(&stem, "_");
  builder_t top = builder_at_end(kernels);
  top.location = b->location;
  MlirBlock body = ir_create_block(b, NO_TYPES);
  launch.function = build_with_regions(
      &top, "gpu.func", NO_VALUES, NO_TYPES,
      ATTRS({"sym_name", string_attr(b, ir_fresh_symbol(kernels, stem.data))},
            {"gpu.kernel", unit_attr(b)}, {STRATEGY_ATTR, string_attr(b, strategy)},
            {"known_block_size", mlirDenseI32ArrayGet(b->context, 3, (int32_t[]){threads, 1, 1})}),
      &body, 1);
  ir_set_function_type(launch.function, NO_TYPES, NO_TYPES);
  text_free(&stem);
  *b = builder_at_end(launch.function);
  build_launch_overlap(b);
  launch.block = build_gpu_id(b, "gpu.block_id", 'x');
  launch.thread = build_gpu_id(b, "gpu.thread_id", 'x');
  return launch;
}

/* The host computes sizes and conditions. Arithmetic on data is the kernel's, even on scalars. */
static bool is_sunk_into_kernels(MlirOperation op) {
  if (!op_is_pure(op) || !result_count(op)) return false;
  MlirType type = type_of(op_result(op, 0));
  return !is_memref(type) && (!mlirTypeIsAIndex(type) || op_is(op, "arith.constant")) &&
         !op_is(op, "arith.cmpi");
}

void kernel_end(builder_t *b, const launch_t *launch) {
  build_op(b, "gpu.return", NO_VALUES, NO_TYPES, NO_ATTRS);
  ir_erase_dead_ops(launch->function);
  value_list_t arguments = ir_isolate_body(launch->function, 0, is_sunk_into_kernels),
               operands = {0};
  ir_derive_function_type(launch->function, (int)arguments.count, NO_VALUES);

  *b = launch->outside;
  MlirValue one = ix(b, 1);
  if (launch->sizes[0].ptr)
    ir_push_values(&operands, (values_t){launch->sizes, COUNT_OF(launch->sizes)});
  else
    ir_push_values(&operands, VALUES(launch->blocks, one, one, ix(b, launch->threads), one, one));
  int32_t clustered = launch->cluster > 1;
  if (clustered) ir_push_values(&operands, VALUES(ix(b, launch->cluster), one, one));
  LIST_PUSH(&operands, build_resize(b, launch->shared_bytes, int_type(b, 32)));
  ir_push_values(&operands, VALUES_OF(arguments));
  MlirAttribute name = symbol_attr(b, symbol_name(launch->function));
  build_op(
      b, "gpu.launch_func", VALUES_OF(operands), NO_TYPES,
      ATTRS({"kernel", mlirSymbolRefAttrGet(b->context, string_ref(GENERATED_MODULE), 1, &name)},
            SEGMENTS(b, 0, 1, 1, 1, 1, 1, 1, clustered, clustered, clustered, 1,
                     (int32_t)arguments.count, 0)));
  LIST_FREE(&arguments);
  LIST_FREE(&operands);
}
