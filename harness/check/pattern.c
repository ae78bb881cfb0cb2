/* Words for where the wrong elements lie, and for what they have in common. */
#include "check/compare.h"

#include <inttypes.h>
#include <math.h>

/* A set of positions along one dimension. */
typedef struct {
  int64_t count, first, last, period;
} spread_t;

static int64_t gcd(int64_t a, int64_t b) { return b ? gcd(b, a % b) : a; }

static spread_t spread_of(const bool *flags, int64_t size) {
  spread_t spread = {0};
  for (int64_t i = 0; i < size; i++) {
    if (!flags[i]) continue;
    if (!spread.count++) spread.first = i;
    spread.period = gcd(i - spread.first, spread.period);
    spread.last = i;
  }
  return spread;
}

static void begin_remark(text_t *text) { text_printf(text, "%s", text->size ? "; " : ""); }

static const char *ordinal_ending(int64_t n) {
  static const char *const endings[] = {"th", "st", "nd", "rd"};
  return n % 100 / 10 == 1 || n % 10 > 3 ? "th" : endings[n % 10];
}

/* A few scattered positions share a small period by chance. */
static bool name_period(const spread_t *s, const char *unit, text_t *text) {
  if (s->period < 2 || s->count < (s->period < 8 ? 6 : 3) ||
      2 * s->count <= (s->last - s->first) / s->period)
    return false;
  int64_t phase = s->first % s->period;
  begin_remark(text);
  text_printf(text, "every %" PRId64 "%s %s, from %" PRId64, s->period, ordinal_ending(s->period),
              unit, s->first);
  if (s->period >= 4 && (phase == 0 || phase == s->period - 1))
    text_printf(text, ": the %s edge of a tile of %" PRId64, phase ? "far" : "near", s->period);
  return true;
}

static bool name_edges(const bool *flags, int64_t size, const spread_t *s, const char *unit,
                       text_t *text) {
  for (int64_t tile = 1024; s->count >= 2 && tile >= 8; tile /= 2) {
    bool only_edges = size > tile && (s->count > 2 || tile >= 16);
    for (int64_t i = 0; only_edges && i < size; i++)
      only_edges = !flags[i] || i % tile == 0 || i % tile == tile - 1;
    if (!only_edges) continue;
    begin_remark(text);
    text_printf(text, "only in %ss at the edge of a tile of %" PRId64, unit, tile);
    return true;
  }
  return false;
}

static bool name_span(int64_t size, const spread_t *s, const char *unit, text_t *text) {
  int64_t length = s->last - s->first + 1;
  int64_t tile = s->first & -s->first; /* the largest power of two that divides it */
  if (length == size || s->count < length) return false;
  begin_remark(text);
  const char *end = s->first == 0 ? "first" : NULL;
  if (s->last == size - 1) end = "last";
  if (end && length == 1)
    text_printf(text, "only in the %s %s", end, unit);
  else if (end)
    text_printf(text, "only in the %s %" PRId64 " %ss", end, length, unit);
  else if (length == 1)
    text_printf(text, "only in %s %" PRId64, unit, s->first);
  else
    text_printf(text, "only in %ss %" PRId64 " to %" PRId64, unit, s->first, s->last);
  if (s->last == size - 1 && tile >= 4 && length < tile)
    text_printf(text, ", past the last whole tile of up to %" PRId64, tile);
  return true;
}

static bool name_dimension(const DLTensor *array, const bool *wrong, int dim, text_t *text) {
  int64_t size = array->shape[dim], inner = 1;
  for (int d = dim + 1; d < array->ndim; d++) inner *= array->shape[d];
  bool *flags = NEW_ARRAY(bool, size);
  for (int64_t i = 0, count = tensor_count(array); i < count; i++)
    flags[i / inner % size] |= wrong[i];
  text_t unit = {0};
  if (dim + 2 < array->ndim)
    text_printf(&unit, "dimension-%d slice", dim);
  else if (array->ndim == 1)
    text_printf(&unit, "element");
  else
    text_printf(&unit, dim + 1 == array->ndim ? "column" : "row");
  spread_t spread = spread_of(flags, size);
  bool named = name_span(size, &spread, unit.data, text) || name_period(&spread, unit.data, text) ||
               name_edges(flags, size, &spread, unit.data, text);
  text_free(&unit);
  free(flags);
  return named;
}

static bool is_unwritten(const DLTensor *array, int64_t element) {
  const unsigned char *bytes = (unsigned char *)array->data + element * dtype_bytes(array->dtype);
  for (int64_t i = 0; i < dtype_bytes(array->dtype); i++)
    if (bytes[i] != bytes[0]) return false;
  return bytes[0] == unwritten_byte(0) || bytes[0] == unwritten_byte(1);
}

static void name_values(const DLTensor *reference, const DLTensor *candidate, const bool *wrong,
                        text_t *text) {
  static const char *const traits[] = {
      "the candidate never wrote them",   "NaN on the candidate's side only",
      "NaN on the reference's side only", "infinite on the candidate's side only",
      "the signs are opposite",           "the candidate's are all 0"};
  bool holds[] = {true, true, true, true, true, true};
  for (int64_t i = 0, count = tensor_count(reference); i < count; i++) {
    if (!wrong[i]) continue;
    double a = get_float(reference, i * parts_of(reference->dtype));
    double b = get_float(candidate, i * parts_of(reference->dtype));
    const bool has[] = {is_unwritten(candidate, i),
                        isnan(b) && !isnan(a),
                        isnan(a) && !isnan(b),
                        isinf(b) && !isinf(a),
                        a == -b,
                        b == 0};
    for (size_t t = 0; t < COUNT_OF(traits); t++) holds[t] &= has[t];
  }
  for (size_t t = 0; t < COUNT_OF(traits) && !text->size; t++)
    if (holds[t]) text_printf(text, "%s", traits[t]);
}

void pattern_name(const DLTensor *reference, const DLTensor *candidate, const bool *wrong,
                  text_t *pattern) {
  name_values(reference, candidate, wrong, pattern);
  spread_t flat = spread_of(wrong, tensor_count(reference));
  bool named = false;
  for (int d = 0; d < reference->ndim; d++) named |= name_dimension(reference, wrong, d, pattern);
  if (!named && reference->ndim > 1) name_period(&flat, "element", pattern);
}
