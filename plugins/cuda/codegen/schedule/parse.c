#include "codegen/schedule/schedule.h"

const char *const schedule_binding_names[] = {"block_x",  "block_y",  "block_z", "thread_x",
                                              "thread_y", "thread_z", "unroll",  "vectorize"};

static const struct {
  const char *name, *form;
  int least, most; /* numbers */
} verbs[] = {{"split", "split(axis, factor)", 2, 2},
             {"merge", "merge(axis)", 1, 1},
             {"reorder", "reorder(axis, axis, ...)", 1, MOST_AXES},
             {"compute_at", "compute_at(position)", 1, 1},
             {"parallelize", "parallelize(axis, KIND)", 1, 1}};

static const char blanks[] = " \t\r\n", letters[] = "abcdefghijklmnopqrstuvwxyz_";

lockstep_status_t schedule_refuse_step(const schedule_t *schedule, const schedule_step_t *step,
                                       lockstep_error_t *error, const char *format, ...) {
  text_t reason = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&reason, format, arguments);
  va_end(arguments);
  error_set(error, "step %td of the schedule, '%.*s': %s", step - schedule->steps + 1, step->length,
            step->text, reason.data);
  text_free(&reason);
  return LOCKSTEP_INVALID_ARGUMENT;
}

static bool take_word(const char **at, const char *word) {
  size_t length = strspn(*at, letters);
  if (length != strlen(word) || !starts_with(*at, word)) return false;
  *at += length + strspn(*at + length, blanks);
  return true;
}

static bool take_mark(const char **at, char mark) {
  if (**at != mark) return false;
  *at += 1 + strspn(*at + 1, blanks);
  return true;
}

static bool take_number(const char **at, int64_t *out) {
  size_t sign = **at == '-', digits = strspn(*at + sign, "0123456789");
  if (!digits || digits > 9) return false;
  *out = strtoll(*at, NULL, 10);
  *at += sign + digits + strspn(*at + sign + digits, blanks);
  return true;
}

static lockstep_status_t parse_step(const schedule_t *schedule, schedule_step_t *step,
                                    lockstep_error_t *error) {
  const char *at = step->text;
  size_t verb = 0, kind = 0;
  while (verb < COUNT_OF(verbs) && !take_word(&at, verbs[verb].name)) verb++;
  if (verb == COUNT_OF(verbs))
    return schedule_refuse_step(schedule, step, error,
                                "the steps are split, merge, reorder, compute_at and parallelize");
  step->verb = (schedule_verb_t)verb;
  bool formed = take_mark(&at, '(');
  while (formed && step->count < verbs[verb].most && (!step->count || take_mark(&at, ',')))
    formed = take_number(&at, &step->numbers[step->count++]);
  if (formed && step->verb == PARALLELIZE && (formed = take_mark(&at, ','))) {
    while (kind < SERIAL && !take_word(&at, schedule_binding_names[kind])) kind++;
    if (kind == SERIAL)
      return schedule_refuse_step(
          schedule, step, error,
          "the kinds are block_x, _y and _z, thread_x, _y and _z, unroll and vectorize");
    step->kind = (binding_kind_t)kind;
  }
  if (formed && step->count >= verbs[verb].least && *at == ')') return LOCKSTEP_OK;
  return schedule_refuse_step(schedule, step, error, "it is written %s", verbs[verb].form);
}

lockstep_status_t schedule_parse(const char *text, schedule_t *schedule, lockstep_error_t *error) {
  for (schedule->count = 0; *(text += strspn(text, " \t\r\n;,")); schedule->count++) {
    if (schedule->count == MOST_STEPS)
      return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "a schedule has at most %d steps", MOST_STEPS);
    size_t length = strcspn(text, ")");
    length += text[length] == ')';
    schedule_step_t *step = &schedule->steps[schedule->count];
    *step = (schedule_step_t){.text = text, .length = (int)min_i64((int64_t)length, 200)};
    TRY(parse_step(schedule, step, error));
    text += length;
  }
  return LOCKSTEP_OK;
}
