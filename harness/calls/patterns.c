/* Values that depend on where they stand: whole rows of one form, and probes that single out a few
 * terms of a long sum. */
#include "calls/fill.h"

#include <math.h>

random_t pattern_shared_stream(const filler_t *f, uint64_t branch) {
  return random_split(random_split((random_t){~f->wishes->seed}, f->draw->serial), branch);
}

/* ---- Rows ---- */

typedef enum {
  ROW_ZERO,
  ROW_CONSTANT,
  ROW_OFFSET, /* far from 0 beside its spread, which a one-pass variance cannot bear */
  ROW_RISING,
  ROW_FALLING,
  ROW_PADDED_LEFT,
  ROW_PADDED_RIGHT,
  ROW_ZERO_OR_ONE,
} row_pattern_t;
_Static_assert(ROW_ZERO_OR_ONE + 1 == ROW_PATTERNS, "the header counts the patterns");

/* Exponentials of an offset row are a test of large values, which has a trial of its own. In 16
 * bits, only a norm that widens first has room for the squares. */
static double row_offset(const filler_t *f) {
  const lockstep_survey_t *spec = f->wishes->survey;
  if (spec && spec->exponentiates) return 0;
  bool is_wide_norm = spec && spec->takes_roots && spec->widens && !spec->contractions;
  return f->param.bits <= 16 && !is_wide_norm ? 16 : 1000;
}

static double mask_in_row(filler_t *f, row_pattern_t pattern, int64_t column) {
  if (pattern == ROW_OFFSET) return one_in(f, 16);
  if (pattern == ROW_RISING) return column == f->row_length - 1;
  return column == 0;
}

static double row_value(filler_t *f, int64_t index) {
  int64_t row = index / f->row_length, column = index % f->row_length;
  /* Every other variant gives each argument another pattern in the same row. */
  int64_t shift = f->draw->variant + (f->draw->variant % 2 ? 3 * (int64_t)f->argument : 0);
  row_pattern_t pattern = (row_pattern_t)((row + shift) % ROW_PATTERNS);
  random_t of_row = pattern_shared_stream(f, (uint64_t)row);
  int64_t padding = random_between(&of_row, f->row_length / 2, f->row_length - 1);
  bool is_float = holds_floats(f->param.dtype);
  if (f->param.bits == 1 && pattern >= ROW_OFFSET && pattern <= ROW_FALLING)
    return mask_in_row(f, pattern, column);
  /* Integers are sorted without repeats, and floats from -4 to 4. */
  double rising = is_float ? 8 * ((double)column / (double)f->row_length) - 4 : (double)column;
  double live = is_float ? random_bell(&f->random) : 1;
  switch (pattern) {
  case ROW_ZERO: return 0;
  case ROW_CONSTANT: return (double)random_between(&of_row, 1, 3);
  case ROW_OFFSET: return row_offset(f) + random_bell(&f->random);
  case ROW_RISING: return rising;
  case ROW_FALLING: return -rising;
  case ROW_PADDED_LEFT: return column < padding ? 0 : live;
  case ROW_PADDED_RIGHT: return column >= f->row_length - padding ? 0 : live;
  default: return one_in(f, 2);
  }
}

/* To the value of its neighbour, which is as valid. The variants change none, the last and any. */
void pattern_change_one_in_each_row(const filler_t *f) {
  random_t random = pattern_shared_stream(f, 1);
  int64_t count = number_count(f->array), length = f->row_length;
  for (int64_t row = 0; f->draw->variant && length > 1 && row < count; row += length) {
    int64_t place = f->draw->variant == 1 ? length - 1 : random_between(&random, 0, length - 1);
    size_t bytes = tensor_bytes(f->array) / (size_t)count;
    char *numbers = (char *)f->array->data + (size_t)row * bytes;
    memcpy(numbers + (size_t)place * bytes, numbers + (size_t)((place + 1) % length) * bytes,
           bytes);
  }
}

/* ---- Probes ---- */

/* How many ones a probe may put in a sum. bf16 counts to 256 and f16 to 2048, and some room is left
 * for the edges. */
static int64_t probe_capacity(const wishes_t *wishes) {
  for (size_t i = 0; i < wishes->given.count; i++)
    if (lockstep_entry_argument(wishes->entry, i)->dtype.code == kDLBfloat) return 192;
  return 1536;
}

int64_t pattern_sparse_passes(const wishes_t *wishes, int64_t size) {
  return max_i64(ceil_div(size, probe_capacity(wishes)), 1);
}

/* The ends, the middle, and both sides of the first and last boundary between tiles of each size.
 */
static bool is_edge(int64_t position, int64_t size) {
  if (position == 0 || position == size - 1 || position == size / 2 || position == size / 2 - 1)
    return true;
  for (int64_t tile = 32; tile < size; tile *= 2) {
    int64_t last_boundary = (size - 1) / tile * tile;
    if (position == tile || position == tile - 1 || position == last_boundary ||
        position == last_boundary - 1)
      return true;
  }
  return false;
}

/* Which input makes a term vanish depends on the function, so the forms try 0 and both far ends. */
typedef struct {
  enum { AT_LAST, AT_FIRST, AT_EDGES } place;
  double background, spike;
} spike_form_t;
static const spike_form_t spike_forms[SPIKE_FORMS] = {
    {AT_LAST, 0, 4},       {AT_FIRST, 0, 4},      {AT_EDGES, 0, 1},      {AT_LAST, 100, 0.25},
    {AT_LAST, -100, 0.25}, {AT_EDGES, 100, 0.25}, {AT_EDGES, -100, 0.25}};

static const spike_form_t *spike_form(const filler_t *f) {
  return &spike_forms[f->draw->variant % SPIKE_FORMS];
}

static bool is_probed(const filler_t *f, int64_t position, int64_t size) {
  if (f->draw->values == VALUES_SPARSE) {
    int64_t passes = pattern_sparse_passes(f->wishes, size);
    return is_edge(position, size) || position % passes == f->draw->variant % passes;
  }
  if (spike_form(f)->place == AT_EDGES) return is_edge(position, size);
  return position == (spike_form(f)->place == AT_FIRST ? 0 : size - 1);
}

/* Sums run along the long dimensions. The short ones are filled, so that many results are. */
static bool is_in_probe(const filler_t *f, int64_t index) {
  enum { LONG_SIZE = 192 };
  int64_t element = index / parts_of(f->array->dtype);
  for (int d = f->array->ndim - 1; d >= 0; d--) {
    int64_t size = f->array->shape[d];
    bool is_long = size > LONG_SIZE || size == f->extents.longest;
    if (is_long && !is_probed(f, element % size, size)) return false;
    element /= size;
  }
  return true;
}

static double spike_value(filler_t *f, bool is_spike) {
  if (!is_spike) return spike_form(f)->background;
  return spike_form(f)->spike * (1 + random_fraction(&f->random));
}

/* Mostly true, so that it hides no probe. In the forms for masks, it is itself the probe: true only
 * at one end, and then false only there. */
static bool mask_beside_probe(filler_t *f, int64_t index) {
  int form = f->draw->variant - SPIKE_FORMS;
  if (f->draw->values != VALUES_SPIKES || form < 0) return !one_in(f, 8);
  bool is_at_end = index % f->row_length == (form % 2 ? 0 : f->row_length - 1);
  return is_at_end == (form < MASK_FORMS / 2);
}

/* ---- Lone elements ---- */

/* The ends come first, and then the boundaries between tiles. After those a prime step visits each
 * place once, and spreads its first few visits over the lanes. */
static int64_t place_of_turn(int64_t turn, int64_t size) {
  enum { STEP = 7919, SMALLEST_TILE = 32 };
  if (turn < 2) return turn ? 0 : size - 1;
  turn -= 2;
  for (int64_t tile = power_of_two_above(size) / 2; tile >= SMALLEST_TILE; tile /= 2) {
    int64_t last_boundary = (size - 1) / tile * tile;
    int64_t edges[] = {tile, tile - 1, last_boundary, last_boundary - 1};
    if (turn < (int64_t)COUNT_OF(edges)) return edges[turn];
    turn -= (int64_t)COUNT_OF(edges);
  }
  return turn * STEP % size;
}

longest_axis_t pattern_longest_axis(const DLTensor *array) {
  longest_axis_t axis = {.size = 1, .stride = 1};
  int64_t elements = 1;
  for (int d = array->ndim - 1; d >= 0; elements *= array->shape[d--])
    if (array->shape[d] > axis.size) axis = (longest_axis_t){array->shape[d], elements};
  return axis;
}

/* There is one in each line along the longest dimension. Lines and then passes take turns. */
static bool is_lone(const filler_t *f, int64_t index) {
  longest_axis_t axis = pattern_longest_axis(f->array);
  int64_t element = index / parts_of(f->array->dtype);
  int64_t line = element / (axis.stride * axis.size) * axis.stride + element % axis.stride;
  int64_t turn = f->draw->variant / LONE_FORMS * (tensor_count(f->array) / axis.size) + line;
  return element / axis.stride % axis.size == place_of_turn(turn, axis.size);
}

/* Of an exponential's arguments, it takes one far above the rest to show that a maximum missed it.
 */
static double lone_value(filler_t *f, int64_t index) {
  lone_form_t form = (lone_form_t)(f->draw->variant % LONE_FORMS);
  bool is_float = holds_floats(f->param.dtype);
  if (f->param.bits == 1) return is_lone(f, index) != (form == LONE_LOWEST);
  if (!is_lone(f, index)) return is_float ? random_bell(&f->random) : 0;
  if (is_float && form == LONE_NAN) return NAN;
  if (is_float && form == LONE_INFINITY) return INFINITY;
  double height = (f->wishes->survey->exponentiates ? 200 : 8) * (1 + random_fraction(&f->random));
  return form == LONE_LOWEST ? -height : height;
}

/* ---- Any pattern ---- */

double pattern_value(filler_t *f, int64_t index) {
  if (f->draw->values == VALUES_LONE) return lone_value(f, index);
  if (f->draw->values == VALUES_ROWS) return row_value(f, index);
  if (f->param.bits == 1) return mask_beside_probe(f, index);
  if (f->draw->values == VALUES_SPIKES) return spike_value(f, is_in_probe(f, index));
  if (!is_in_probe(f, index)) return 0;
  return one_in(f, 4) ? -1 : 1;
}
