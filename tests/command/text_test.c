/* Text that comes from users, and the files that they bring. */
#include "support/testing.h"

static void what_is_shown_is_safe_and_whole(void **state UNUSED) {
  char *shown = at_test_end(string_copy_printable("a\033[2J\xFF\u00E9\xC2\x9B\n"), free);
  assert_string_equal(shown, "a\\x1B[2J\uFFFD\u00E9\\x9B\n");
  assert_int_equal(utf8_prefix("a\u20AC", 3), 1);
  assert_int_equal(utf8_prefix("a\u20AC", 4), 4);

  const char *path = write_file("a\033b.mlir", "func.func @f() { // \033[2J\n  bad \033[2J }");
  process_t check = run_lockstep("check '%s' '%s' --backend ref", path, path);
  assert_exit(check, 2);
  assert_contains(check.out, "a\\x1Bb.mlir");
  assert_true(!strchr(check.out, '\033') && !strchr(check.err, '\033'));
}

static void sizes_take_suffixes(void **state UNUSED) {
  int64_t bytes = 0;
  assert_true(string_to_byte_count("1.5GiB", &bytes) && bytes == INT64_C(3) << 29);
  assert_true(string_to_byte_count("64k", &bytes) && bytes == 1 << 16);
  assert_false(string_to_byte_count("lots", &bytes) || string_to_byte_count("1X", &bytes));
  assert_says(2, "more than 1024 bytes", "run '%s' --backend ref --max-file-bytes 1K",
              write_file("long.mlir", format("%2000s", "")));
  process_t vague = run_shell(format(
      "LOCKSTEP_CACHE_BYTES=lots LOCKSTEP_THREADS=many '%s' backends", build_path("bin/lockstep")));
  assert_contains(vague.err, "LOCKSTEP_CACHE_BYTES");
  assert_contains(vague.err, "LOCKSTEP_THREADS");
}

static const char *write_safetensors(const char *header) {
  static const int16_t data[] = {1, 2, 10, 20};
  uint64_t size = strlen(header);
  const char *path = temporary_path("x.safetensors");
  bytes_t pieces[] = {{&size, sizeof size}, {header, size}, {data, sizeof data}};
  assert_ok(file_write_whole(path, pieces, COUNT_OF(pieces), &error));
  return path;
}

static void safetensors_are_read_by_name(void **state UNUSED) {
  const char *module =
      write_file("sub.mlir", "!t = tensor<2xi16>\nfunc.func @f(%a: !t, %b: !t) -> !t {\n"
                             "  %c = arith.subi %a, %b : !t\n  return %c : !t\n}");
  const char *run = format("run '%s' --backend ref", module);
  const char *path = write_safetensors(
      "{\"__metadata__\":{},\"x10\":{\"dtype\":\"I16\",\"shape\":[2],\"data_offsets\":[0,4]},"
      "\"x2\":{\"dtype\":\"I16\",\"shape\":[2],\"data_offsets\":[4,8]}}  ");
  assert_says(0, "[9, 18]", "%s --input '%s'", run, path);
  assert_says(0, "[-9, -18]", "%s --input '%s:x10' --input '%s:x2'", run, path, path);
  assert_says(2, "no array called y", "%s --input '%s:y'", run, path);
  write_safetensors("{\"x\":{\"dtype\":\"I16\",\"shape\":[8],\"data_offsets\":[0,16]}}");
  assert_says(2, "x: its data is not within the file", "%s --input '%s'", run, path);
  write_safetensors("{\"x\":{\"dtype\":\"I16\",\"shape\":[3],\"data_offsets\":[0,4]}}");
  assert_says(2, "x: its shape does not fit", "%s --input '%s'", run, path);
  write_safetensors("{\"x\":");
  assert_says(2, "header is damaged", "%s --input '%s'", run, path);
}

static void each_function_is_checked(void **state UNUSED) {
  static const char function[] =
      "func.func @%s(%%x: i32) -> i32 {\n  %%y = arith.%s %%x, %%x : i32\n  return %%y : i32\n}\n";
  const char *kernels =
      write_file("kernels.mlir",
                 format("%s%s%s", format(function, "same", "addi"),
                        format(function, "\"../other\"", "muli"), format(function, "own", "ori")));
  const char *spec = write_file("spec.mlir", format("%s%s", format(function, "same", "addi"),
                                                    format(function, "\"../other\"", "addi")));
  process_t piped = run_shell(
      format("cat '%s' | '%s' check - --backend ref", kernels, build_path("bin/lockstep")));
  assert_exit(piped, 0);
  assert_contains(piped.out, "3 functions on ref, against ref: 3 agree");
  const json_t *files = json_object_get(
      json_of(run_lockstep("check '%s' --against '%s' --backend ref --json --repro '%s'", kernels,
                           spec, temporary_path("bug"))),
      "files");
  assert_int_equal(json_array_size(files), 2);
  assert_string_equal(json_string_at(json_array_get(files, 0), "verdict"), "agree");
  assert_string_equal(json_string_at(json_array_get(files, 1), "entry"), "../other");
  assert_contains(read_text(temporary_path("bug/2-___other/kernel.mlir")), "muli");
  assert_says(2, "name the entry", "check '%s' --backend ref --input 1", kernels);
}

RUN_TESTS(TEST(what_is_shown_is_safe_and_whole), TEST(sizes_take_suffixes),
          TEST(safetensors_are_read_by_name), TEST(each_function_is_checked))
