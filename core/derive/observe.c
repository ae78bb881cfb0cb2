/* Turns each print of a value into a call of the runtime, which hands it to the caller. */
#include "api/objects.h"
#include "ir/rewrite.h"
#include "lower/runtime_names.h"

#include <lockstep/derive.h>

typedef struct {
  builder_t b;
  MlirValue site, dtype;
} print_site_t;

static const char *callee_of(MlirOperation op) {
  const char *name = op_string_attr(op, "callee");
  MlirOperation callee = ir_find_symbol(ir_enclosing_op(op, "builtin.module"), name);
  if (!callee.ptr || op_body(callee).ptr) return "";
  return starts_with(name, "_mlir_ciface_") ? name + strlen("_mlir_ciface_") : name;
}

static print_site_t begin_site(MlirOperation op, int64_t index, MlirType element) {
  print_site_t site = {builder_before(op), NO_VALUE, NO_VALUE};
  lockstep_param_t param = {0};
  signature_describe_element(element, &param);
  int64_t dtype = 0;
  memcpy(&dtype, &param.dtype, sizeof param.dtype);
  site.site = build_int(&site.b, int_type(&site.b, 64), index << 32 | op_place(op).line);
  site.dtype = build_int(&site.b, int_type(&site.b, 64), dtype);
  return site;
}

static MlirType widest_like(const builder_t *b, MlirType element) {
  return mlirTypeIsAFloat(element) ? mlirF64TypeGet(b->context) : int_type(b, 64);
}

static void observe_number(builder_t *b, const print_site_t *site, MlirValue x) {
  MlirType type = type_of(x), wide = widest_like(b, type);
  bool is_float = mlirTypeIsAFloat(type);
  if (mlirTypeIsAInteger(type) && !mlirIntegerTypeIsSignless(type))
    x = build_cast(b, "builtin.unrealized_conversion_cast", x, int_type(b, ir_bit_width(type)));
  if (is_float)
    x = build_cast(b, "arith.extf", x, wide);
  else if (mlirTypeIsAIndex(type) || ir_bit_width(type) == 1 || ir_bit_width(type) > 64)
    x = build_resize(b, x, wide);
  else
    x = build_cast(b, "arith.extsi", x, wide);
  build_call(b, is_float ? RUNTIME_OBSERVE_FLOAT : RUNTIME_OBSERVE_INTEGER,
             VALUES(site->site, site->dtype, x), NO_TYPES);
}

/* Its lanes are not counted before it is compiled, so loops go over them. */
static void observe_scalable(builder_t *b, const print_site_t *site, MlirValue vector) {
  MlirType type = type_of(vector);
  int rank = rank_of(type);
  MlirValue vscale = build_value(b, "vector.vscale", NO_VALUES, index_type(b), NO_ATTRS);
  loop_t *loops = NEW_ARRAY(loop_t, rank);
  int64_t *position = NEW_ARRAY(int64_t, rank);
  value_list_t operands = {0};
  LIST_PUSH(&operands, vector);
  for (int d = 0; d < rank; d++) {
    MlirValue size = ix(b, mlirShapedTypeGetDimSize(type, d));
    if (mlirVectorTypeIsDimScalable(type, d)) size = ix_mul(b, vscale, size);
    loops[d] = begin_range(b, ix(b, 0), size, 1);
    position[d] = mlirShapedTypeGetDynamicSize();
    LIST_PUSH(&operands, loops[d].index);
  }
  observe_number(
      b, site,
      build_value(b, "vector.extract", VALUES_OF(operands), element_type(type),
                  ATTRS({"static_position", mlirDenseI64ArrayGet(b->context, rank, position)})));
  for (int d = rank - 1; d >= 0; d--) ir_end_for(b, &loops[d], NULL);
  LIST_FREE(&operands);
  free(position);
  free(loops);
}

static void observe_numbers(MlirOperation op, MlirValue printed, int64_t index) {
  MlirType element = element_type(type_of(printed));
  builder_t b = builder_before(op);
  bool keeps_type =
      mlirTypeIsAFloat(element) && ir_bit_width(element) >= 16 && !mlirTypeIsATF32(element);
  print_site_t site = begin_site(op, index, keeps_type ? element : widest_like(&b, element));
  if (mlirTypeIsAVector(type_of(printed)) && mlirVectorTypeIsScalable(type_of(printed))) {
    observe_scalable(&b, &site, printed);
    return;
  }
  value_list_t numbers = build_scalars(&b, printed);
  LIST_EACH (number, numbers) observe_number(&b, &site, *number);
  LIST_FREE(&numbers);
}

/* In the llvm dialect, only the function's name tells the type. */
static MlirType element_in_name(const builder_t *b, const char *name) {
  static const char *const types[][2] = {
      {"F16", "f16"}, {"BF16", "bf16"}, {"F32", "f32"},          {"F64", "f64"},
      {"I8", "i8"},   {"I16", "i16"},   {"I32", "i32"},          {"I64", "i64"},
      {"Ind", "i64"}, {"I1", "i1"},     {"C32", "complex<f32>"}, {"C64", "complex<f64>"}};
  for (size_t i = 0; i < COUNT_OF(types); i++)
    if (same_string(name + strlen("printMemref"), types[i][0]))
      return ir_parse_type(b, "%s", types[i][1]);
  return (MlirType){NULL};
}

static bool observe_buffer(MlirOperation op, int64_t index) {
  builder_t b = builder_before(op);
  MlirType type = type_of(op_operand(op, 0));
  MlirType element = is_buffer(type) ? element_type(type) : element_in_name(&b, callee_of(op));
  if (!element.ptr || mlirTypeIsAVector(element)) return false;
  print_site_t site = begin_site(op, index, element);
  value_list_t operands = op_operands(op);
  if (is_buffer(type) && mlirShapedTypeHasRank(type))
    operands.items[0] =
        is_memref(type)
            ? build_cast(&b, "memref.cast", operands.items[0],
                         mlirUnrankedMemRefTypeGet(element, mlirMemRefTypeGetMemorySpace(type)))
            : build_cast(&b, "tensor.cast", operands.items[0], mlirUnrankedTensorTypeGet(element));
  if (!is_buffer(type) && operands.count == 1) { /* a C interface gets a pointer to the pair */
    MlirValue pair = build_value(&b, "llvm.load", VALUES(operands.items[0]),
                                 ir_parse_type(&b, "!llvm.struct<(i64, ptr)>"), NO_ATTRS);
    operands.count = 0;
    for (int64_t field = 0; field < 2; field++)
      LIST_PUSH(&operands,
                build_value(&b, "llvm.extractvalue", VALUES(pair),
                            field ? ir_parse_type(&b, "!llvm.ptr") : int_type(&b, 64),
                            ATTRS({"position", mlirDenseI64ArrayGet(b.context, 1, &field)})));
  }
  ir_push_values(&operands, VALUES(site.site, site.dtype));
  build_call(&b, ir_fresh_symbol(b.table, OBSERVE_BUFFER_PREFIX), VALUES_OF(operands), NO_TYPES);
  LIST_FREE(&operands);
  return true;
}

static bool reads_clock(MlirOperation op) {
  return op_is_any(op, "func.call llvm.call") &&
         string_is_one_of(callee_of(op), "clock clock_gettime gettimeofday omp_get_wtime time");
}

static int observe_printf(MlirOperation call, int64_t index) {
  int sites = 0;
  for (int i = 1; i < operand_count(call); i++)
    if (ir_bit_width(type_of(op_operand(call, i))))
      observe_numbers(call, op_operand(call, i), index + sites++);
  mlirOperationDestroy(call);
  return sites;
}

static bool is_plain_printf(MlirOperation op) {
  return !op_is(op, "vector.print") && same_string(callee_of(op), "printf") &&
         !(result_count(op) && value_is_used(op_result(op, 0)));
}

/* The two sides share one C library, and each must draw the same numbers from it. */
static void restart_rand(MlirOperation module, const char *entry) {
  if (!ir_find_symbol(module, "rand").ptr || ir_find_symbol(module, "srand").ptr) return;
  builder_t b = builder_at_start(ir_find_symbol(module, entry));
  build_call(&b, "srand", VALUES(build_i32(&b, 1)), NO_TYPES);
}

static bool is_timer(MlirOperation op) {
  return op_is_any(op, "func.call llvm.call") && result_count(op) == 1 &&
         string_is_one_of(callee_of(op), "rtclock nanoTime");
}

/* A time, or a rate that is worked out from one, is no evidence. Its prints are dropped. */
static void drop_prints_of(MlirValue time, map_t *seen) {
  op_list_t users = {0};
  FOR_EACH_USE (use, time) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (!map_get(seen, user.ptr)) LIST_PUSH(&users, user);
    map_put(seen, user.ptr, user.ptr);
  }
  LIST_EACH (user, users) {
    bool prints = op_is(*user, "vector.print") ||
                  (op_is(*user, "func.call") && starts_with(callee_of(*user), "print"));
    if (prints && !result_count(*user))
      mlirOperationDestroy(*user);
    else if (op_in_dialects(*user, "arith math") && result_count(*user) == 1)
      drop_prints_of(op_result(*user, 0), seen);
  }
  LIST_FREE(&users);
}

/* True if the module had any timer. */
static bool stop_timers(MlirOperation module) {
  op_list_t calls = ir_collect_ops(module, "func.call llvm.call"), timers = {0};
  LIST_EACH (call, calls)
    if (is_timer(*call)) LIST_PUSH(&timers, *call);
  map_t seen = {0};
  LIST_EACH (timer, timers) {
    drop_prints_of(op_result(*timer, 0), &seen);
    builder_t b = builder_before(*timer);
    ir_replace_op(*timer, VALUES(build_zero(&b, type_of(op_result(*timer, 0)))));
  }
  bool any = timers.count;
  map_free(&seen);
  LIST_FREE(&timers);
  LIST_FREE(&calls);
  return any;
}

/* True if it was the print of a value. */
static bool replace_print(MlirOperation op, int64_t index) {
  bool is_call = !op_is(op, "vector.print");
  bool observed = false;
  const char *callee = is_call ? callee_of(op) : "";
  if (result_count(op) || (is_call && !starts_with(callee, "print"))) return false;
  if (operand_count(op) && starts_with(callee, "printMemref")) {
    observed = !strstr(callee, "Shape") && observe_buffer(op, index);
  } else if (operand_count(op) &&
             (!is_call ||
              string_is_one_of(callee, "printF16 printBF16 printF32 printF64 printI64 printU64"))) {
    observe_numbers(op, op_operand(op, 0), index);
    observed = true;
  } else if (is_call && !string_is_one_of(callee, "printNewline printOpen printClose printComma "
                                                  "printString printFlops")) {
    return false;
  }
  mlirOperationDestroy(op);
  return observed;
}

lockstep_status_t lockstep_derive_observed(const lockstep_entry_t *entry,
                                           const lockstep_entry_t **out_entry,
                                           lockstep_error_t *error) {
  static const char printers[] = "vector.print func.call llvm.call";
  REQUIRE(out_entry);
  *out_entry = NULL;
  REQUIRE(entry);
  if (!ir_contains_op(entry->source, printers)) return LOCKSTEP_OK;
  MlirOperation module = mlirOperationClone(entry->source);
  bool had_timers = stop_timers(module);
  op_list_t ops = ir_collect_ops(module, printers);
  int64_t sites = 0;
  bool may_print_times = ir_find_op(module, reads_clock).ptr;
  LIST_EACH (op, ops) {
    if (ir_enclosing_op(*op, "gpu.module gpu.launch").ptr) continue;
    if (is_plain_printf(*op) && !may_print_times)
      sites += observe_printf(*op, sites);
    else if (replace_print(*op, sites))
      sites++;
  }
  LIST_FREE(&ops);
  restart_rand(module, entry->name);
  if (sites || had_timers) return entry_derive(entry, module, out_entry, error);
  mlirOperationDestroy(module);
  return LOCKSTEP_OK;
}
