#include "output/output.h"

#include <math.h>

json_t *json_text(const char *text) {
  json_t *string = json_string(text);
  if (string) return string;
  char *printable = string_copy_printable(text); /* a path or a line of source need not be UTF-8 */
  string = json_string(printable);
  free(printable);
  return string;
}

json_t *json_or_null(const char *text) { return text && *text ? json_text(text) : json_null(); }

json_t *json_finite(double value) { return isfinite(value) ? json_real(value) : json_null(); }

json_t *json_integers(const int64_t *values, int count) {
  json_t *array = json_array();
  for (int i = 0; i < count; i++) json_array_append_new(array, json_integer(values[i]));
  return array;
}

static json_t *json_party(const fault_party_t *party) {
  return json_pack("{s:i, s:o, s:o, s:o, s:o}", "line", party->line, "op", json_text(party->op),
                   "source", json_or_null(party->source), "block", json_integers(party->block, 3),
                   "thread", party->thread[0] < 0 ? json_null() : json_integers(party->thread, 3));
}

json_t *json_faults(const faults_t *faults) {
  json_t *list = json_array();
  LIST_EACH (fault, *faults) {
    json_t *accesses = json_array();
    for (int i = 0; i < fault->party_count; i++)
      json_array_append_new(accesses, json_party(&fault->parties[i]));
    json_array_append_new(
        list, json_pack("{s:s, s:i, s:I, s:o, s:o, s:o, s:o, s:o, s:o}", "kind", fault->kind,
                        "line", fault->line, "count", (json_int_t)fault->count, "backend",
                        json_text(fault->backend), "message", json_text(fault->message), "source",
                        json_or_null(fault->source), "buffer", json_or_null(fault->buffer), "index",
                        json_or_null(fault->index), "accesses", accesses));
    if (fault->ptx_line)
      json_object_set_new(json_array_get(list, json_array_size(list) - 1), "ptx_line",
                          json_integer(fault->ptx_line));
  }
  return list;
}

const char *json_text_at(const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  return text ? text : "";
}
