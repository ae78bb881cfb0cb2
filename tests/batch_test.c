/* Many files at once, and the fuzzer. */
#include "support/testing.h"

static const char sound[] = "func.func @f(%x: f32) -> f32 {\n  return %x : f32 // <script>&\n}\n";

static const char *mixed_folder(void) {
  assert_true(path_make_folders(temporary_path("all/deeper"), 0777));
  write_file("all/a <b>&\".mlir", sound);
  write_file("all/crash.mlir",
             "func.func @f() -> i8 {\n  %p = llvm.mlir.zero : !llvm.ptr\n"
             "  %v = llvm.load volatile %p : !llvm.ptr -> i8\n  return %v : i8\n}");
  write_file("all/deeper/broken.mlir", "func.func @f(\xFF\x01");
  write_file("all/notes.txt", "not a module");
  write_file("all/z.mlir", sound);
  return temporary_path("all");
}

static json_int_t count_of(const json_t *summary, const char *outcome) {
  return json_integer_value(json_object_get(json_object_get(summary, "counts"), outcome));
}

static void one_crash_does_not_stop_the_rest(void **state UNUSED) {
  const char *xml = temporary_path("out.xml"), *html = temporary_path("out.html");
  process_t check =
      run_lockstep("check '%s' --backend ref --jobs 2 --json --junit '%s' --html '%s'",
                   mixed_folder(), xml, html);
  assert_exit(check, 1);
  const json_t *summary = json_of(check);
  assert_true(count_of(summary, "agree") == 2 && count_of(summary, "fault") == 1 &&
              count_of(summary, "error") == 1);
  assert_contains(read_text(xml), "tests=\"4\" failures=\"1\" errors=\"1\"");
  assert_contains(read_text(xml), "a &#60;b&#62;&#38;&#34;.mlir");
  assert_contains(read_text(html), "&#60;script&#62;&#38;");
  assert_contains(read_text(html), "<mark><i>1</i>func.func @f(\uFFFD\\x01</mark>");
  assert_true(!strstr(read_text(html), "<script") && !strstr(read_text(html), "http"));
}

static void shards_take_each_file_once(void **state UNUSED) {
  const char *folder = mixed_folder();
  for (int first = 0; first < 2; first++) {
    json_int_t agree = 0, all = 0;
    for (int shard = first; shard < first + 3; shard++) {
      const json_t *summary =
          json_of(run_lockstep("check '%s' --backend ref --json --shard %d/3", folder, shard));
      agree += count_of(summary, "agree");
      all += (json_int_t)json_array_size(json_object_get(summary, "files"));
    }
    assert_true(agree == 2 && all == 4);
  }
}

static void a_page_has_the_heat_map(void **state UNUSED) {
  const char *pair = build_path("share/cases/pairs/differs-small-column"),
             *html = temporary_path("out.html");
  assert_says(1, "disagree",
              "check '%s/impl.mlir' --against '%s/spec.mlir' --backend ref --html '%s'", pair, pair,
              html);
  assert_contains(read_text(html), "fill='#e5252d'");
}

static void fuzzed_programs_agree(void **state UNUSED) {
  assert_says(0, "24 agree", "fuzz --backend sim --count 24 --trials 3 --out '%s'",
              temporary_path("failures"));
}

/* With no time, nothing can be said about any program. */
static void the_fuzzer_names_and_keeps_inconclusive_programs(void **state UNUSED) {
  const char *out = temporary_path("failures"), *program = format("%s/5-1.mlir", out);
  const char *words = format("fuzz --backend ref --count 2 --seed 5 --budget 1e-9 --out '%s'", out);
  assert_contains(run_lockstep("%s", words).out, format("inconclusive  %s", program));
  assert_contains(read_text(program), "func.func @fuzzed");
  const json_t *names = json_object_get(json_of(run_lockstep("%s --json", words)), "inconclusive");
  assert_string_equal(json_string_value(json_array_get(names, 1)), program);
}

static void the_fuzzer_finds_and_shrinks_a_bug(void **state UNUSED) {
  const char *out = temporary_path("failures");
  assert_says(1, "the first op that diverges",
              "fuzz --backend ref --opt-level 0 --count 40 --trials 1 --pipeline swap-subtractions "
              "%s --out '%s'",
              with_test_passes(), out);
  assert_exit(
      run_shell(
          format("for script in '%s'/*/repro.sh; do \"$script\"; [ $? = 1 ] || exit 1; done", out)),
      0);
}

RUN_TESTS(TEST(one_crash_does_not_stop_the_rest), TEST(shards_take_each_file_once),
          TEST(a_page_has_the_heat_map), TEST(fuzzed_programs_agree),
          TEST(the_fuzzer_names_and_keeps_inconclusive_programs),
          TEST(the_fuzzer_finds_and_shrinks_a_bug))
