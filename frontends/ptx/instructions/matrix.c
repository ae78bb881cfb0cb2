/* A warp's matrix instructions: mma, wmma, ldmatrix, stmatrix and movmatrix. */
#include "frontends/ptx/compile/decoder.h"

enum { MOST_PLANES = 48, TILE_ROW_BYTES = 16, ADDRESS_WORDS = 2 };

/* ---- Modifiers ---- */

/* Reads a letter and a number. */
static int read_extent(const char **at, char letter) {
  enum { MOST = 512 };
  char *end = NULL;
  if (**at != letter) return 0;
  long extent = strtol(*at + 1, &end, 10);
  *at = end;
  return extent > 0 && extent <= MOST ? (int)extent : 0;
}

void ptx_take_shape(ptx_decoder_t *d, model_product_t *product) {
  for (size_t i = 0; i < d->modifier_count; i++) {
    const char *at = d->modifiers[i] ? d->modifiers[i] : "";
    product->m = read_extent(&at, 'm');
    product->n = read_extent(&at, 'n');
    product->k = read_extent(&at, 'k');
    if (!product->m || !product->n || !product->k || *at) continue;
    d->modifiers[i] = NULL;
    return;
  }
  ptx_lacks(d, NULL);
}

model_format_t ptx_take_format(ptx_decoder_t *d, const char *allowed) {
  static const ptx_type_t types[MODEL_FORMAT_COUNT] = {
      [MODEL_F16] = PTX_F16, [MODEL_BF16] = PTX_BF16, [MODEL_TF32] = PTX_TF32,
      [MODEL_F32] = PTX_F32, [MODEL_F64] = PTX_F64,   [MODEL_S8] = PTX_S8,
      [MODEL_U8] = PTX_U8,   [MODEL_S4] = PTX_S4,     [MODEL_U4] = PTX_U4,
      [MODEL_S32] = PTX_S32, [MODEL_E4M3] = PTX_E4M3, [MODEL_E5M2] = PTX_E5M2,
      [MODEL_B1] = PTX_B1};
  ptx_type_t type = ptx_take_type(d, allowed);
  model_format_t format = MODEL_F16;
  while (types[format] != type) format++;
  return format;
}

static bool is_integer(model_format_t format) {
  return (format >= MODEL_S8 && format <= MODEL_S32) || format == MODEL_B1;
}

void ptx_finish_product(ptx_decoder_t *d, model_product_t *p) {
  int bits = model_format_bits(p->a);
  bool fit = bits == model_format_bits(p->b) && (p->a == p->b || bits <= 8) &&
             is_integer(p->a) == is_integer(p->b) && is_integer(p->a) == (p->c == MODEL_S32) &&
             (p->a == MODEL_F64) == (p->c == MODEL_F64);
  /* Sparse integers of 4 bits are kept in pairs, which the model does not know. */
  if (!fit || (p->is_sparse && (bits < 8 || bits > 32))) ptx_lacks(d, NULL);
  p->saturates = is_integer(p->a) && ptx_take(d, "satfinite");
  if (p->a != MODEL_B1) return;
  p->counts_differences = ptx_take_one(d, "and xor");
  ptx_take_one(d, "popc");
}

bool ptx_take_sparsity(ptx_decoder_t *d) { return ptx_take(d, "sp sp::ordered_metadata"); }

/* ---- Fragments ---- */

void ptx_find_planes(const ptx_warp_t *w, const ptx_word_t *words, int count,
                     uint32_t **out_planes) {
  for (int i = 0; i < count; i++) out_planes[i] = ptx_plane(w, words[i]);
}

static model_fragment_t fragment_of(const model_product_t *p, model_layout_t layout) {
  model_fragment_t fragment = {.layout = layout, .rows = p->m, .columns = p->n, .is_packed = true};
  fragment.bits = model_format_bits(p->c);
  if (layout == MODEL_LEFT) {
    fragment.columns = p->is_sparse ? p->k / 2 : p->k;
    fragment.bits = model_format_bits(p->a);
  } else if (layout == MODEL_RIGHT) {
    fragment.rows = p->k;
    fragment.bits = model_format_bits(p->b);
  }
  return fragment;
}

/* Adds the next operand's words. wmma has 8 registers for any A or B of f16, and repeats itself. */
static void take_fragment(ptx_decoder_t *d, model_layout_t layout, bool is_result, bool is_wmma) {
  enum { HALF_REGISTERS = 8 };
  model_fragment_t fragment = fragment_of(&d->in.product, layout);
  int planes = model_fragment_planes(&fragment), count = planes;
  if (is_wmma && layout != MODEL_SUMS && d->in.product.a == MODEL_F16) count = HALF_REGISTERS;
  ptx_type_t type = fragment.bits == 64 ? PTX_B64 : PTX_B32;
  if (is_result) {
    ptx_write_vector(d, ptx_next(d), type, count / ptx_words_of(type));
    return;
  }
  ptx_read_vector(d, ptx_next(d), type, count / ptx_words_of(type));
  d->operands.count -= (size_t)(count - planes);
}

/* ---- Products ---- */

/* `planes` has the instruction's words. */
static model_mma_t arrange(const ptx_instruction_t *in, uint32_t *const *planes) {
  model_mma_t mma = {.a = fragment_of(&in->product, MODEL_LEFT),
                     .b = fragment_of(&in->product, MODEL_RIGHT),
                     .c = fragment_of(&in->product, MODEL_SUMS),
                     .selector = (uint32_t)in->number};
  mma.d = mma.c;
  mma.d.planes = planes;
  mma.a.planes = planes + in->result_count;
  mma.b.planes = mma.a.planes + model_fragment_planes(&mma.a);
  mma.c.planes = mma.b.planes + model_fragment_planes(&mma.b);
  mma.metadata = planes[in->word_count - 1];
  return mma;
}

/* A sum is undefined if its accumulator is, or anything in its row of A or its column of B. */
static void track_product(ptx_warp_t *w, const ptx_instruction_t *in) {
  enum { MATRIX_WORDS = 8 << 10 };
  uint32_t flags[MOST_PLANES][MODEL_LANES] = {0};
  uint32_t *planes[MOST_PLANES] = {0};
  ptx_slot_t like = {0};
  for (int i = 0; i < in->word_count; i++) {
    uint32_t undefined = i < in->result_count ? 0 : ptx_undefined(w, in->words[i]);
    if (undefined) like = w->slots[ptx_number_of(in->words[i])];
    for (int lane = 0; lane < MODEL_LANES; lane++) flags[i][lane] = -(undefined >> lane & 1);
    planes[i] = flags[i];
  }
  model_mma_t mma = arrange(in, planes);
  uint32_t *a = model_scratch(w->model), *b = a + MATRIX_WORDS, *c = b + MATRIX_WORDS;
  model_gather_fragment(&mma.a, a);
  model_gather_fragment(&mma.b, b);
  model_gather_fragment(&mma.c, c);
  int words = mma.c.bits == 64 ? 2 : 1;
  int terms = mma.a.columns * words;
  int columns = in->product.n * words;
  for (int i = 0; like.undefined && i < in->product.m; i++)
    for (int j = 0; j < columns; j++) {
      uint32_t any = c[i * columns + j];
      for (int k = 0; k < terms; k++) any |= a[i * terms + k];
      for (int k = 0; k < in->product.k; k++) any |= b[k * columns + j];
      c[i * columns + j] = any != 0;
    }
  model_scatter_fragment(&mma.d, c);
  like.is_computed = true;
  for (int i = 0; i < in->result_count; i++) {
    uint32_t undefined = 0;
    for (int lane = 0; lane < MODEL_LANES; lane++)
      undefined |= (uint32_t)(flags[i][lane] != 0) << lane;
    ptx_set_undefined(w, in->words[i], MODEL_ALL_LANES, undefined, like);
  }
}

static PTX_STEP(step_product) {
  if (!ptx_meet_whole_warp(w, in, lanes)) return;
  if (w->undefined_slots) track_product(w, in);
  uint32_t *planes[MOST_PLANES];
  ptx_find_planes(w, in->words, in->word_count, planes);
  model_mma_t mma = arrange(in, planes);
  model_mma(w->model, &in->product, &mma);
}

static void decode_product(ptx_decoder_t *d, bool is_wmma) {
  d->in.step = step_product;
  ptx_check_operands_so_far(d);
  ptx_finish_product(d, &d->in.product);
  take_fragment(d, MODEL_SUMS, true, is_wmma);
  take_fragment(d, MODEL_LEFT, false, is_wmma);
  take_fragment(d, MODEL_RIGHT, false, is_wmma);
  take_fragment(d, MODEL_SUMS, false, is_wmma);
}

#define FACTORS "f16 bf16 tf32 f64 s8 u8 s4 u4 b1 e4m3 e5m2"
#define SUMS "f16 f32 f64 s32"

static void take_formats(ptx_decoder_t *d, model_product_t *p, bool names_factors) {
  p->c = ptx_take_format(d, SUMS);
  p->a = names_factors ? ptx_take_format(d, FACTORS) : MODEL_F16;
  p->b = names_factors ? ptx_take_format(d, FACTORS) : MODEL_F16;
  if (ptx_take_format(d, SUMS) != p->c) ptx_lacks(d, NULL);
  if (p->c == MODEL_F64) ptx_take(d, "rn");
}

/* A row of A is 16 or 32 bytes. Doubles also come in 64 and 128, and sparse rows are twice as long.
 */
static bool is_mma_shape(const model_product_t *p) {
  int row_bytes = p->k * model_format_bits(p->a) / (p->is_sparse ? 16 : 8);
  if (p->n != 8 || (p->k & (p->k - 1))) return false;
  if (p->a == MODEL_F64) return p->m == 16 ? p->k >= 4 && p->k <= 16 : p->m == 8 && p->k == 4;
  if (p->m == 8) return is_integer(p->a) && row_bytes == 16 && !p->is_sparse;
  return p->m == 16 && (row_bytes == 16 || row_bytes == 32);
}

static void decode_mma(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  model_product_t *p = &d->in.product;
  ptx_take_aligned(d);
  p->is_sparse = ptx_take_sparsity(d);
  ptx_take_shape(d, p);
  if (ptx_take_one(d, "row col") != 0) ptx_lacks(d, NULL);
  ptx_take_one(d, "col");
  take_formats(d, p, true);
  if (!is_mma_shape(p)) ptx_lacks(d, NULL);
  decode_product(d, false);
  if (!p->is_sparse) return;
  ptx_read_next(d, PTX_B32);
  d->in.number = ptx_next_constant(d, 0, 3);
}

/* ---- wmma. A load's or store's `choice` is its fragment's layout, and `number` whether that is
 * stored by columns. Its operands are the address, the stride, and a store's values. ---- */

static PTX_STEP(step_move_fragment) {
  enum { STRIDE = ADDRESS_WORDS };
  if (!ptx_meet_whole_warp(w, in, lanes)) return;
  uintptr_t addresses[MODEL_LANES];
  ptx_resolve(w, in, 0, 1, addresses);
  uint32_t *planes[MOST_PLANES];
  model_fragment_t fragment = fragment_of(&in->product, (model_layout_t)in->choice);
  int count = model_fragment_planes(&fragment);
  ptx_find_planes(w, in->result_count ? in->words : in->words + STRIDE + 1, count, planes);
  fragment.planes = planes;
  model_move_fragment(w->model, in->site, &fragment, addresses[0],
                      (int32_t)ptx_operand(w, in, STRIDE)[0], in->number);
  for (int i = count; i < in->result_count; i++)
    memmove(ptx_result(w, in, i), planes[i % count], PTX_PLANE_BYTES);
}

static bool is_wmma_shape(const model_product_t *p, model_format_t factor) {
  int bits = model_format_bits(factor);
  if (factor == MODEL_E4M3 || factor == MODEL_E5M2) return false;
  if (bits == 8 || bits == 16) return p->k == 16 && p->m * p->n == 256 && p->m >= 8 && p->n >= 8;
  if (bits == 32) return p->m == 16 && p->n == 16 && p->k == 8;
  return p->m == 8 && p->n == 8 && p->k * bits == (bits == 64 ? 256 : 128);
}

static void decode_fragment_move(ptx_decoder_t *d, bool stores) {
  ptx_instruction_t *in = &d->in;
  model_product_t *p = &in->product;
  in->step = step_move_fragment;
  in->choice = stores ? MODEL_SUMS + ptx_take_one(d, "d") : ptx_take_one(d, "a b c");
  in->number = ptx_take_one(d, "row col");
  p->a = p->b = p->c = ptx_take_format(d, in->choice == MODEL_SUMS ? SUMS : FACTORS);
  bool is_known = in->choice == MODEL_SUMS
                      ? p->m >= 8 && p->n >= 8 && (p->m * p->n == 256 || p->m * p->n == 64)
                      : is_wmma_shape(p, p->a);
  if (!is_known) ptx_lacks(d, NULL);
  model_fragment_t fragment = fragment_of(p, (model_layout_t)in->choice);
  d->site.role = stores ? MODEL_WRITES : MODEL_READS;

  if (!stores) take_fragment(d, fragment.layout, true, true);
  ptx_read_address(d, ptx_take_space(d), stores);
  uint32_t values = d->operands_taken;
  if (stores) ptx_next(d);
  if (ptx_peek_operand(d))
    ptx_read_next(d, PTX_U32);
  else
    ptx_read_constant(d, (uint32_t)(in->number ? fragment.rows : fragment.columns));
  if (!stores) return;
  uint32_t end = d->operands_taken;
  d->operands_taken = values;
  take_fragment(d, MODEL_SUMS, false, true);
  d->operands_taken = end;
}

static void decode_wmma(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  enum { LOADS, STORES, MULTIPLIES };
  model_product_t *p = &d->in.product;
  int kind = ptx_take_one(d, "load store mma");
  ptx_take_aligned(d);
  ptx_take_shape(d, p);
  if (kind != MULTIPLIES) {
    decode_fragment_move(d, kind == STORES);
    return;
  }
  /* How the factors were stored makes no difference once they are in registers. */
  ptx_take_one(d, "row col");
  ptx_take_one(d, "row col");
  int types = 0;
  for (size_t i = 0; i < d->modifier_count; i++)
    types += d->modifiers[i] && ptx_type_named(d->modifiers[i], strlen(d->modifiers[i]));
  take_formats(d, p, types > 2);
  if (!is_wmma_shape(p, p->a)) ptx_lacks(d, NULL);
  decode_product(d, true);
}

/* ---- Tiles. `number` is how many, and `choice` whether they are transposed. ---- */

/* Lane l has two elements of row l / 4, or transposed, one each of two neighbouring rows. */
static void mark_undefined_rows(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t rows,
                                const uintptr_t *addresses) {
  FOR_EACH_LANE (row, rows)
    if (model_has_been_written(w->model, addresses[row], TILE_ROW_BYTES)) rows &= ~(1U << row);
  if (!rows) return;
  ptx_slot_t like = ptx_add_cause(w, in, rows, addresses);
  for (int tile = 0; tile < in->result_count; tile++) {
    uint32_t own = rows >> 8 * tile, undefined = 0;
    for (int lane = 0; lane < MODEL_LANES; lane++)
      undefined |= (in->choice ? (own >> lane % 4 * 2 & 3) == 3 : own >> lane / 4 & 1) << lane;
    ptx_set_undefined(w, in->words[tile], undefined, undefined, like);
  }
}

static PTX_STEP(step_move_tiles) {
  if (!ptx_meet_whole_warp(w, in, lanes)) return;
  uintptr_t addresses[MODEL_LANES];
  uint32_t *planes[4];
  ptx_resolve(w, in, 0, MODEL_ALL_LANES, addresses);
  ptx_find_planes(w, in->result_count ? in->words : in->words + ADDRESS_WORDS, (int)in->number,
                  planes);
  model_access_t rows = ptx_begin_access(w, in, 0, 0, addresses);
  rows.tracks_undefined = in->result_count;
  model_move_tiles(w->model, &rows, (int)in->number, in->choice, planes);
  if (rows.undefined) mark_undefined_rows(w, in, rows.undefined, addresses);
}

static void take_tile(ptx_decoder_t *d) {
  ptx_take_aligned(d);
  ptx_take_one(d, "m8n8");
  ptx_take_type(d, "b16");
  d->in.choice = ptx_take(d, "trans");
}

static void decode_tiles(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  bool stores = same_string(opcode->name, "stmatrix");
  take_tile(d);
  int count = 1 << ptx_take_one(d, "x1 x2 x4");
  d->in.step = step_move_tiles;
  d->in.number = count;
  d->site.role = stores ? MODEL_WRITES : MODEL_READS;
  d->site.bytes = d->site.alignment = TILE_ROW_BYTES;
  if (!stores) ptx_write_vector(d, ptx_next(d), PTX_B32, count);
  ptx_read_address(d, ptx_take_space(d), stores);
  if (!stores) return;
  ptx_check_operands_so_far(d);
  ptx_read_vector(d, ptx_next(d), PTX_B32, count);
}

static PTX_STEP(step_transpose) {
  if (!ptx_meet_whole_warp(w, in, lanes)) return;
  uint16_t from[8][8], to[8][8];
  memcpy(from, ptx_operand(w, in, 0), sizeof from);
  for (int row = 0; row < 8; row++)
    for (int column = 0; column < 8; column++) to[row][column] = from[column][row];
  memcpy(ptx_result(w, in, 0), to, sizeof to);
}

static void decode_transpose(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  take_tile(d);
  if (!d->in.choice) ptx_lacks(d, NULL);
  d->in.step = step_transpose;
  ptx_write_next(d, PTX_B32);
  ptx_read_next(d, PTX_B32);
}

const ptx_opcode_t ptx_matrix_opcodes[] = {
    {.name = "mma", .decode = decode_mma},
    {.name = "wmma", .decode = decode_wmma},
    {.name = "ldmatrix", .decode = decode_tiles},
    {.name = "stmatrix", .decode = decode_tiles},
    {.name = "movmatrix", .decode = decode_transpose},
    {0},
};
