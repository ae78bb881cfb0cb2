/* Bad PTX gets an error with its place, and no PTX harms the host. */
#include "executor.h"

#define KERNEL(body)                                                                               \
  PTX_HEADER ".entry test(.param .u64 p) { .reg .b32 %r<2>; .reg .b64 %d;\n" body "}"

static trial_t trial;

static void an_error_has_its_place_and_cause(void **state UNUSED) {
  static const struct {
    const char *text, *message;
    lockstep_status_t status;
  } cases[] = {
      {KERNEL("vadd.u32.u32.u32 %r0, %r0, %r1;"),
       "test.ptx:5:1: the GPU model lacks the instruction 'vadd.u32.u32.u32'",
       LOCKSTEP_UNSUPPORTED},
      {KERNEL("add.odd.u32 %r0, 1, 2;"), "lacks the instruction 'add.odd.u32'",
       LOCKSTEP_UNSUPPORTED},
      {KERNEL("add.u32 %r0, %d, 2;"), "5:1: 'add.u32' needs a .u32, but '%d' is a .b64",
       LOCKSTEP_INVALID_IR},
      {KERNEL("add.u32 %r0, %r2, 2;"), "uses '%r2', which is neither declared",
       LOCKSTEP_INVALID_IR},
      {KERNEL("add.u32 %r0, 2;"), "has too few operands", LOCKSTEP_INVALID_IR},
      {KERNEL("{ L: ret; } bra L;"), "test.ptx:5:13: 'L' is not declared", LOCKSTEP_INVALID_IR},
      {KERNEL("ld.param.u64 %d, [p+4];"), "reads outside 'p'", LOCKSTEP_INVALID_IR},
      {KERNEL("ret"), "5:4: expected an operand, but found '}'", LOCKSTEP_INVALID_IR},
      {KERNEL("/* ret;"), "5:1: this comment never ends", LOCKSTEP_INVALID_IR},
      {".version 8.7\n.target sm_100a", "2:9: this is for sm_100a", LOCKSTEP_UNSUPPORTED},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    trial = (trial_t){0};
    if (run_ptx(cases[i].text, &trial) != cases[i].status ||
        !strstr(trial.error.message, cases[i].message))
      fail_msg("case %zu: %s", i, trial.error.message);
  }
}

static void a_file_may_be_saved_any_way(void **state UNUSED) {
  trial = (trial_t){0};
  assert_int_equal(run_ptx("\xEF\xBB\xBF// caf\xE9\r.version 99.9\r\n.target sm_52, debug\r\n"
                           ".address_size 64\r\n.entry test(.param .u64 p) {\r\n.reg .b64 a;\r\n"
                           "ld.param .u64 a, [p]; st.u32 [a + -4 + 8], 7; }",
                           &trial),
                   LOCKSTEP_OK);
  assert_int_equal(trial.buffer[1], 7);
}

/* ---- Fuzzing: words of one kernel are put in place of another's ---- */

static size_t below(uint64_t *state, size_t count) {
  *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (size_t)(*state >> 33) % count;
}

typedef struct {
  const char *begin;
  size_t length;
} word_t;

/* The first line is the geometry, which stays. */
static word_t pick_word(const text_t *text, uint64_t *state) {
  static const char ends[] = " \n,;.[]{}+";
  size_t first = strcspn(text->data, "\n") + 1;
  const char *at = text->data + first + below(state, text->size - first);
  while (!strchr(ends, at[-1])) at--;
  return (word_t){at, (size_t)max_i64((int64_t)strcspn(at, ends), 1)};
}

/* Mostly by one of its own kind, so that the kernel still runs. */
static void mutate(text_t *text, const text_t *other, uint64_t *state) {
  static const char *const numbers[] = {"0",  "1",    "-1",         "3",
                                        "64", "4096", "0x7FFFFFFF", "0xFFFFFFFFFF"};
  word_t old = pick_word(text, state), new = pick_word(other, state);
  for (int tries = below(state, 4) ? 64 : 0; tries && *new.begin != *old.begin; tries--)
    new = pick_word(text, state);
  if (strchr("0123456789", *old.begin)) {
    new.begin = numbers[below(state, COUNT_OF(numbers))];
    new.length = strlen(new.begin);
  }
  text_t mutant = {0};
  text_printf(&mutant, "%.*s%.*s%s", (int)(old.begin - text->data), text->data, (int)new.length,
              new.begin, old.begin + old.length);
  text_free(text);
  *text = mutant;
}

/* LOCKSTEP_FUZZ_ROUNDS asks for a longer run. */
static void mutants_are_refused_or_run_safely(void **state UNUSED) {
  const char *asked = getenv("LOCKSTEP_FUZZ_ROUNDS");
  uint64_t rounds = asked ? strtoull(asked, NULL, 10) : 3000;
  glob_t files = find_kernel_files();
  if (!files.gl_pathc) return;
  text_t *seeds = NEW_ARRAY(text_t, files.gl_pathc);
  for (size_t i = 0; i < files.gl_pathc; i++)
    assert_true(text_read_file(&seeds[i], files.gl_pathv[i]));
  int counts[LOCKSTEP_INTERRUPTED + 1] = {0};
  for (uint64_t round = 0; round < rounds; round++) {
    uint64_t random = round;
    text_t text = {0};
    text_printf(&text, "%s", seeds[round % files.gl_pathc].data);
    for (size_t left = 1 + below(&random, 3); left; left--)
      mutate(&text, &seeds[below(&random, files.gl_pathc)], &random);
    trial = (trial_t){.most_pulses = 5, .thread_order = (uint32_t)round % 3};
    lockstep_status_t status = run_kernel_file(text.data, &trial);
    counts[status]++;
    if (status == LOCKSTEP_INVALID_IR || status == LOCKSTEP_KERNEL_FAULT)
      assert_true(trial.error.line > 0);
    text_free(&text);
  }
  print_message("%d ran, %d faulted, %d were invalid and %d unsupported\n", counts[LOCKSTEP_OK],
                counts[LOCKSTEP_KERNEL_FAULT], counts[LOCKSTEP_INVALID_IR],
                counts[LOCKSTEP_UNSUPPORTED]);
  assert_true(counts[LOCKSTEP_KERNEL_FAULT] && counts[LOCKSTEP_INVALID_IR]);
  for (size_t i = 0; i < files.gl_pathc; i++) text_free(&seeds[i]);
  free(seeds);
  globfree(&files);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(an_error_has_its_place_and_cause),
      cmocka_unit_test(a_file_may_be_saved_any_way),
      cmocka_unit_test(mutants_are_refused_or_run_safely),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
