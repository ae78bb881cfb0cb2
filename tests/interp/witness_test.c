/* interp as the witness of a check. */
#include "support/testing.h"

#include <lockstep/check.h>

static json_t *witness_of(process_t check) { return json_object_get(json_of(check), "witness"); }

static int64_t count_at(const json_t *object, const char *key) {
  return json_integer_value(json_object_get(object, key));
}

/* MLIR's documentation and its bufferization disagree here: the first makes the buffer a copy, and
 * the second lets a store through it change the tensor. Without a rank, no guard copies it, so both
 * compiled sides take the second way. */
static void it_accuses_a_reference_that_both_sides_share(void **state UNUSED) {
  const char *path = write_file(
      "shared.mlir",
      "func.func @f(%t: tensor<4xi32>, %x: i32) -> i32 {\n"
      "  %c0 = arith.constant 0 : index\n"
      "  %own = arith.addi %t, %t : tensor<4xi32>\n"
      "  %any = tensor.cast %own : tensor<4xi32> to tensor<*xi32>\n"
      "  %view = bufferization.to_buffer %any read_only : tensor<*xi32> to memref<*xi32>\n"
      "  %m = memref.cast %view : memref<*xi32> to memref<4xi32>\n"
      "  memref.store %x, %m[%c0] : memref<4xi32>\n"
      "  %r = tensor.extract %own[%c0] : tensor<4xi32>\n  return %r : i32\n}");
  process_t check = run_lockstep("check '%s' --backend ref --opt-level 0 --json", path);
  assert_exit(check, 1);
  assert_true(json_is_true(json_object_get(witness_of(check), "reference_at_fault")));
  assert_contains(json_string_at(json_of(check), "text"),
                  "the reference's compilation is at fault");
}

static void a_module_that_it_cannot_run_is_still_checked(void **state UNUSED) {
  const char *path =
      write_file("external.mlir", "func.func private @cbrtf(f32) -> f32\n"
                                  "func.func @f(%x: f32) -> f32 {\n"
                                  "  %y = call @cbrtf(%x) : (f32) -> f32\n  return %y : f32\n}");
  assert_says(0, "there was no witness: ", "check '%s' --backend ref", path);
}

static void poison_is_no_difference_that_a_pass_made(void **state UNUSED) {
  /* For a large x the sum wraps, and the canonicalizer rightly takes it not to. */
  const char *path =
      write_file("wraps.mlir", "func.func @f(%x: tensor<64xi8>) -> tensor<64xi8> {\n"
                               "  %k = arith.constant dense<100> : tensor<64xi8>\n"
                               "  %p = arith.muli %x, %k overflow<nsw> : tensor<64xi8>\n"
                               "  %q = arith.divsi %p, %k : tensor<64xi8>\n"
                               "  return %q : tensor<64xi8>\n}");
  process_t check = run_lockstep("check '%s' --backend ref --pipeline canonicalize", path);
  assert_int_not_equal(check.status, 1);
  assert_contains(check.out, "wraps.mlir:3:8: 'arith.muli' overflows under nsw");
}

static void undefined_behaviour_in_dead_code_is_a_fault(void **state UNUSED) {
  const char *path =
      write_file("dead.mlir", "func.func @f(%x: i32, %y: i32) -> i32 {\n"
                              "  %unused = arith.divui %x, %y : i32\n  return %x : i32\n}");
  assert_says(1, "dead.mlir:2:13: an integer division by zero",
              "check '%s' --backend ref --input 1 --input 0", path);
  assert_says(0, "agree", "check '%s' --backend ref", path);
}

typedef struct {
  size_t known, count;
  uint8_t last;
} tally_t;

static void count_known(void *user, size_t output UNUSED, const uint8_t *states, size_t count) {
  tally_t *tally = user;
  *tally = (tally_t){0, count, states[count - 1]};
  for (size_t i = 0; i < count; i++) tally->known += states[i] == LOCKSTEP_ELEMENT_KNOWN;
}

/* With no seconds at all, the budget is only a count of steps. */
/* The pass narrows the shift to 32 bits, and the machine happens to give the right value. */
static void poison_that_a_pass_brings_in_is_a_fault(void **state UNUSED) {
  const char *path = write_file(
      "narrowed.mlir", "func.func @f(%x: i64) -> i64 {\n  %most = arith.constant 63 : i64\n"
                       "  %four = arith.constant 4 : i64\n  %by = arith.andi %x, %most : i64\n"
                       "  %r = arith.shrsi %four, %by : i64\n  return %r : i64\n}");
  const char *narrow = "check '%s' --backend ref --input %d --pipeline "
                       "'arith-int-range-narrowing{int-bitwidths-supported=32}'";
  assert_says(1, "narrowed.mlir:5:8: 'arith.shrsi' shifts by the width", narrow, path, 40);
  assert_says(0, "agree", narrow, path, 1);
}

static void a_large_result_is_sampled(void **state UNUSED) {
  lockstep_executable_t *product = compile_with(
      entry_of(
          "!t = tensor<300x300xi64>\nfunc.func @f(%a: !t) -> !t {\n"
          "  %c = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t\n  return %c : !t\n}"),
      find_backend("interp"), 0);
  DLTensor a = array_of(I64, "300x300", NULL), c = array_of(I64, "300x300", NULL);
  tally_t tally = {0};
  lockstep_witness_t witness = {.struct_size = sizeof witness,
                                .free_steps = 50000,
                                .visit_states = count_known,
                                .user = &tally};
  lockstep_call_t request = {.struct_size = sizeof request,
                             .arguments = &a,
                             .argument_count = 1,
                             .outputs = &c,
                             .result_count = 1,
                             .witness = &witness};
  assert_status(lockstep_call(product, &request, &error), LOCKSTEP_KERNEL_FAULT, "budget ran out");
  witness.samples = true;
  assert_ok(lockstep_call(product, &request, &error));
  assert_in_range(tally.known, 10, 100);
  assert_int_equal(tally.last, LOCKSTEP_ELEMENT_KNOWN);
  int64_t last = (int64_t)tally.count - 1, expected = last;
  for (int64_t k = 0; k < 300; k++) expected += (last - 299 + k) * (300 * k + 299);
  assert_int_equal(array_get_integer(&c, last), expected);
}

static void the_report_says_how_much_it_saw(void **state UNUSED) {
  const char *path = write_file(
      "small.mlir", "func.func @f(%x: tensor<5xi32>) -> tensor<5xi32> {\n"
                    "  %y = arith.muli %x, %x : tensor<5xi32>\n  return %y : tensor<5xi32>\n}");
  json_t *witness = witness_of(run_lockstep("check '%s' --backend ref --trials 3 --json", path));
  assert_int_equal(count_at(witness, "trials"), 3);
  assert_int_equal(count_at(witness, "elements"), 15);
}

RUN_TESTS(TEST(it_accuses_a_reference_that_both_sides_share),
          TEST(a_module_that_it_cannot_run_is_still_checked),
          TEST(poison_is_no_difference_that_a_pass_made),
          TEST(undefined_behaviour_in_dead_code_is_a_fault),
          TEST(poison_that_a_pass_brings_in_is_a_fault), TEST(a_large_result_is_sampled),
          TEST(the_report_says_how_much_it_saw))
