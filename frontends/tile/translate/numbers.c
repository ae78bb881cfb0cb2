/* Tile IR's numbers as MLIR's. */
#include "frontends/tile/translate/translator.h"

#include "support/floats.h"

#include <math.h>

MlirType number_scalar_type(const builder_t *b, const number_type_t *number) {
  if (number->kind == NUMBER_TF32) return mlirF32TypeGet(b->context);
  if (number->kind == NUMBER_FLOAT) return ir_parse_type(b, "%s", number->name);
  return int_type(b, number->bits);
}

MlirType tile_scalar_type(const builder_t *b, const tile_type_t *tile) {
  if (tile->kind == TYPE_TOKEN) return index_type(b);
  return tile->has_pointers ? int_type(b, 64) : number_scalar_type(b, tile->number);
}

MlirType tile_stored_type(const builder_t *b, const number_type_t *number) {
  return number->bits < 8 ? int_type(b, 8) : number_scalar_type(b, number);
}

static double float_of_bits(MlirType type, uint64_t bits) {
  if (mlirTypeIsAF16(type)) return f16_to_double((uint16_t)bits);
  if (mlirTypeIsABF16(type)) return bf16_to_double((uint16_t)bits);
  float narrow = 0;
  double wide = 0;
  memcpy(&narrow, &bits, sizeof narrow);
  memcpy(&wide, &bits, sizeof wide);
  return mlirTypeIsAF32(type) ? narrow : wide;
}

MlirValue tile_build_number(builder_t *b, const number_type_t *number, uint64_t bits) {
  MlirType type = number_scalar_type(b, number);
  if (mlirTypeIsAFloat(type) && !isnan(float_of_bits(type, bits)))
    return build_float(b, type, float_of_bits(type, bits));
  return build_bitcast(b, build_int(b, int_type(b, number->bits), (int64_t)bits), type);
}

MlirValue tile_build_extension(builder_t *b, MlirValue integer, bool is_signed, MlirType to) {
  if (!is_signed) return build_resize(b, integer, to);
  return build_cast(b, mlirTypeIsAIndex(to) ? "arith.index_cast" : "arith.extsi", integer, to);
}

MlirValue tile_to_index(builder_t *b, MlirValue integer) {
  return build_resize(b, integer, index_type(b));
}

MlirValue tile_raw_bits(builder_t *b, MlirValue number) {
  return build_bitcast(b, number, int_type(b, ir_bit_width(type_of(number))));
}

MlirValue tile_from_raw_bits(builder_t *b, MlirValue bits, MlirType type) {
  return build_bitcast(b, build_resize(b, bits, int_type(b, ir_bit_width(type))), type);
}

MlirValue tile_build_global(builder_t *b, const tile_type_t *tile, constant_t value, int bits,
                            bool is_constant) {
  int64_t count = tile_count(tile);
  int64_t bytes = ceil_div(count * bits, 8);
  uint8_t *data = NEW_ARRAY(uint8_t, bytes);
  for (int64_t i = 0; i < count; i++) {
    uint64_t element = value.items[(size_t)i % value.count];
    if (bits < 8)
      data[i * bits / 8] |= (uint8_t)(element << (i * bits % 8));
    else
      memcpy(data + i * bits / 8, &element, (size_t)bits / 8);
  }
  MlirType element = tile_stored_type(b, tile->number);
  int64_t size = bytes / type_bytes(element);
  MlirType type = mlirMemRefTypeContiguousGet(element, 1, &size, mlirAttributeGetNull());
  MlirAttribute initial = mlirDenseElementsAttrRawBufferGet(
      mlirRankedTensorTypeGet(1, &size, element, mlirAttributeGetNull()), (size_t)bytes, data);
  free(data);
  const char *name = ir_fresh_symbol(b->table, "tile_data");
  builder_t top = builder_at_end(b->table);
  top.location = b->location;
  build_op(&top, "memref.global", NO_VALUES, NO_TYPES,
           ATTRS({"sym_name", string_attr(b, name)}, {"sym_visibility", string_attr(b, "private")},
                 {"type", mlirTypeAttrGet(type)}, {"initial_value", initial},
                 {"constant", is_constant ? unit_attr(b) : mlirAttributeGetNull()}));
  return build_value(b, "memref.get_global", NO_VALUES, type,
                     ATTRS({"name", symbol_attr(b, name)}));
}
