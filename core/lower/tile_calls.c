#include "lower/lower.h"

#include "ir/tile.h"
#include "lower/runtime_names.h"

void lower_tile_calls(MlirOperation module) {
  op_list_t calls = ir_collect_calls(module, TILE_CALL_PREFIX);
  LIST_EACH (call, calls) {
    builder_t b = builder_before(*call);
    place_t place = op_place(*call);
    value_list_t operands = {0};
    ir_push_values(&operands, VALUES(build_string(&b, op_string_attr(*call, TILE_TEXT_ATTR)),
                                     build_string(&b, place.file ? place.file : ""),
                                     ix(&b, place.line), ix(&b, place.column)));
    for (int i = 0; i < operand_count(*call); i++) LIST_PUSH(&operands, op_operand(*call, i));
    text_t callee = {0};
    text_printf(&callee, RUNTIME_TILE_PREFIX "%s", op_string_attr(*call, "callee"));
    bool has_result = result_count(*call);
    MlirOperation lowered = build_call(&b, callee.data, VALUES_OF(operands),
                                       has_result ? TYPES(type_of(op_result(*call, 0))) : NO_TYPES);
    ir_replace_op(*call, has_result ? VALUES(op_result(lowered, 0)) : NO_VALUES);
    text_free(&callee);
    LIST_FREE(&operands);
  }
  LIST_FREE(&calls);
}
