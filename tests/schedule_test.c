/* Schedules, and launches as expressions. */
#include "calls/random.h"
#include "support/testing.h"

#include <lockstep/formulas.h>

static const char example[] = "split(0,4) compute_at(1) parallelize(0,block_x) "
                              "parallelize(1,unroll) parallelize(-1,thread_x)";

static const char *add(void) { return build_path("share/examples/add.mlir"); }

static const char *plan_words(const char *file, const char *schedule) {
  return format("plan '%s' --backend %s --schedule '%s'", file, lockstep_backend_name(backend),
                schedule);
}

static void the_example_has_its_launch(void **state UNUSED) {
  assert_says(0, "\"extents\": [2, 4, 128], \"grid\": [2, 1, 1], \"block\": [128, 1, 1]",
              "%s --shape 6x128 --shape 6x128 --json", plan_words(add(), example));
  assert_says(0, "extents       [ceildiv(a.dim0, 4), 4, a.dim1]", "%s", plan_words(add(), example));
  assert_says(2, "the block's x size is 2000, and the limit is 1024", "%s --shape 6x2000",
              plan_words(add(), example));
}

static void refuses_with_the_step_and_the_reason(void **state UNUSED) {
  static const char *const mistakes[][2] = {
      {"split(0,4) tile(1)", "step 2 of the schedule, 'tile(1)': the steps are"},
      {"split(0)", "it is written split(axis, factor)"},
      {"split(2,4)", "there is no axis 2; there are 2"},
      {"split(0,0)", "at least 1"},
      {"merge(-1)", "is the last"},
      {"merge(0)", "one is a reduction"},
      {"reorder(0,0)", "listed twice"},
      {"compute_at(4)", "0 to 2"},
      {"parallelize(0,warp)", "the kinds are"},
      {"parallelize(1,block_x)", "is a reduction"},
      {"parallelize(0,unroll)", "not known when compiling"},
      {"parallelize(0,thread_x) parallelize(1,thread_x)", "axis 0 is already bound to thread_x"},
      {"parallelize(0,block_x) split(0,2)", "already bound to block_x"},
      {"split(1,3) parallelize(2,vectorize)", "not 3"},
      {"split(0,4) parallelize(1,vectorize)", "only the innermost"},
      {"split(1,64) split(0,32) parallelize(1,thread_y) parallelize(3,thread_x)", "2048 threads"},
  };
  for (size_t i = 0; i < COUNT_OF(mistakes); i++)
    assert_says(2, mistakes[i][1], "%s",
                plan_words(build_path("share/examples/softmax.mlir"), mistakes[i][0]));
}

static void compute_at_decides_what_is_loaded_before_a_store(void **state UNUSED) {
  for (int position = 1; position <= 2; position++) {
    process_t plan = run_lockstep(
        "%s --emit ir", plan_words(add(), format("split(0,4) compute_at(%d) parallelize(0,block_x) "
                                                 "parallelize(1,unroll) parallelize(2,thread_x)",
                                                 position)));
    assert_non_null(strstr(plan.out, "memref.store"));
    assert_int_equal(strstr(strstr(plan.out, "memref.store"), "memref.load") != NULL,
                     position == 2);
  }
}

typedef struct {
  int64_t extent; /* the most that it can be */
  bool is_static, reduces;
} axis_t;

static void bind_axes(random_t *random, const axis_t *axes, int rank, text_t *text) {
  static const char *const kinds[] = {"block_x",  "block_y", "thread_x",
                                      "thread_y", "unroll",  "vectorize"};
  unsigned taken = 0;
  int64_t threads = 1, copies = 1;
  for (int i = rank - 1; i >= 0; i--) {
    int64_t kind = random_between(random, axes[i].reduces ? 2 : 0, 6), extent = axes[i].extent;
    if (i == rank - 1 && axes[i].is_static && extent == 4) kind = 5;
    bool legal = kind < 2   ? !(taken >> kind & 1)
                 : kind < 4 ? !(taken >> kind & 1) && threads * extent <= 1024
                 : kind < 5 ? axes[i].is_static && copies * extent <= 8
                            : kind == 5 && i == rank - 1 && axes[i].is_static && extent == 4;
    if (!legal) continue;
    taken |= 1U << kind;
    if (kind >= 2) *(kind < 4 ? &threads : &copies) *= extent;
    text_printf(text, "parallelize(%d,%s) ", i, kinds[kind]);
  }
}

static const char *random_schedule(random_t *random, const char *loops) {
  enum { LARGEST = 40 };
  axis_t axes[16];
  int rank = 0;
  text_t text = {0};
  for (; loops[rank]; rank++) axes[rank] = (axis_t){LARGEST, false, loops[rank] == 'r'};
  for (int64_t steps = random_between(random, 1, 4); steps > 0; steps--) {
    int at = (int)random_between(random, 0, rank - 1), what = (int)random_between(random, 0, 3);
    axis_t here = axes[at], next = axes[at + (at + 1 < rank)];
    if (what == 0 && at + 1 < rank && here.reduces == next.reduces) {
      text_printf(&text, "merge(%d) ", at);
      memmove(&axes[at], &axes[at + 1], (size_t)(--rank - at) * sizeof *axes);
      axes[at] = (axis_t){here.extent * next.extent, false, here.reduces};
    } else if (what == 1 && at + 1 < rank) {
      text_printf(&text, "reorder(");
      for (int i = 0; i < rank; i++)
        text_printf(&text, "%s%d", i ? "," : "", i + (i == at) - (i == at + 1));
      text_printf(&text, ") ");
      axes[at] = next;
      axes[at + 1] = here;
    } else {
      int64_t factor = (int64_t[]){3, 4, 4, 7, 32}[random_between(random, 0, 4)];
      if (here.is_static) factor = 3; /* so that a vector's lanes come from one split */
      text_printf(&text, "split(%d,%d) ", at - rank * (what == 2), (int)factor);
      memmove(&axes[at + 1], &axes[at], (size_t)(rank++ - at) * sizeof *axes);
      axes[at] = (axis_t){ceil_div(here.extent, factor), false, here.reduces};
      axes[at + 1] = (axis_t){factor, true, here.reduces};
    }
  }
  text_printf(&text, "compute_at(%d) ", (int)random_between(random, 0, rank));
  bind_axes(random, axes, rank, &text);
  return at_test_end(text.data, free);
}

static void random_schedules_agree(void **state UNUSED) {
  static const char *const kernels[][3] = {
      {"examples/add.mlir", "pp", "--shape MxN"},
      {"examples/softmax.mlir", "pr", "--shape MxN"},
      {"kernels/matmul_dynamic.mlir", "ppr", "--shape MxK --shape KxN --assume 'K <= 40'"}};
  const char *asked = getenv("LOCKSTEP_TEST_SCHEDULES");
  int count = asked ? (int)strtol(asked, NULL, 10) : 18, refused = 0;
  for (int seed = 0; seed < count; seed++) {
    const char *const *kernel = kernels[seed % 3];
    const char *schedule = random_schedule(&(random_t){(uint64_t)seed}, kernel[1]);
    process_t check = run_lockstep(
        "check '%s' --backend %s %s --assume 'M <= 40 && N <= 40' --trials 3 --schedule '%s'",
        build_path(format("share/%s", kernel[0])), lockstep_backend_name(backend), kernel[2],
        schedule);
    /* The generator does not follow where the lanes of a merged axis come from. */
    if (strstr(check.err, "whole vectors"))
      refused++;
    else if (check.status)
      fail_msg("%s\n%s%s", schedule, check.out, check.err);
  }
  assert_true(refused <= count / 8);
}

static void destroy_formulas(void *formulas) { lockstep_formulas_destroy(formulas); }

static lockstep_formulas_t *formulas_of(const lockstep_entry_t *entry, const char *schedule) {
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.schedule = schedule;
  lockstep_formulas_t *formulas = NULL;
  assert_ok(lockstep_formulas_create(entry, backend, &options, &formulas, &error));
  return at_test_end(formulas, destroy_formulas);
}

static void sizes_are_bound_and_then_evaluated(void **state UNUSED) {
  lockstep_formulas_t *formulas = formulas_of(entry_of(read_text(add())), example);
  const lockstep_launch_t *launch = NULL;
  assert_string_equal(lockstep_formulas_site(formulas, 0)->grid[0], "ceildiv(a.dim0, 4)");
  assert_ok(lockstep_formulas_bind(formulas, "b.dim0", 6, &error));
  assert_status(lockstep_formulas_evaluate(formulas, 0, &launch, &error), LOCKSTEP_INVALID_ARGUMENT,
                "a.dim1 is not bound");
  assert_status(lockstep_formulas_bind(formulas, "a.dim0", 7, &error), LOCKSTEP_INVALID_ARGUMENT,
                "a.dim0 is 6");
  assert_status(lockstep_formulas_bind(formulas, "c.dim0", 7, &error), LOCKSTEP_NOT_FOUND,
                "'c.dim0'");
  assert_ok(lockstep_formulas_bind(formulas, "arg0.dim1", 128, &error));
  assert_ok(lockstep_formulas_evaluate(formulas, 0, &launch, &error));
  assert_true(launch->grid[0] == 2 && launch->block[0] == 128 && launch->extents[1] == 4);
  lockstep_formulas_unbind_all(formulas);
  assert_ok(lockstep_formulas_bind(formulas, "a.dim0", 6, &error));
  assert_ok(lockstep_formulas_bind(formulas, "a.dim1", 1025, &error));
  assert_status(lockstep_formulas_evaluate(formulas, 0, &launch, &error), LOCKSTEP_UNSUPPORTED,
                "the block's x size");
}

typedef struct {
  lockstep_formulas_t *formulas;
  size_t site;
} cursor_t;

static const lockstep_launch_t *next_launch(cursor_t *cursor) {
  const lockstep_launch_t *launch = NULL;
  while (!launch && lockstep_formulas_site(cursor->formulas, cursor->site))
    assert_ok(lockstep_formulas_evaluate(cursor->formulas, cursor->site++, &launch, &error));
  return launch;
}

static bool compare_launch(void *cursor, const lockstep_launch_t *made) {
  const lockstep_launch_t *expected = next_launch(cursor);
  assert_non_null(expected);
  assert_string_equal(made->kernel, expected->kernel);
  assert_memory_equal(made->grid, expected->grid, sizeof made->grid);
  assert_memory_equal(made->block, expected->block, sizeof made->block);
  assert_int_equal(made->dynamic_shared_bytes, expected->dynamic_shared_bytes);
  assert_int_equal(made->extent_count, expected->extent_count);
  assert_memory_equal(made->extents, expected->extents,
                      (size_t)made->extent_count * sizeof *made->extents);
  return true;
}

static void the_expressions_are_what_the_launcher_computes(void **state UNUSED) {
  static const char *const files[] = {"share/examples/softmax.mlir", "share/examples/add.mlir",
                                      "share/kernels/matmul_dynamic.mlir"};
  static const int64_t sizes[][2] = {{0, 5}, {37, 131}, {64, 4096}, {2, 70001}};
  for (size_t f = 0; f < COUNT_OF(files); f++) {
    const lockstep_entry_t *entry = entry_of(read_text(build_path(files[f])));
    lockstep_formulas_t *formulas = formulas_of(entry, NULL);
    for (size_t s = 0; s < COUNT_OF(sizes); s++) {
      int64_t shapes[3][2] = {
          {sizes[s][0], sizes[s][1]}, {sizes[s][f == 2], sizes[s][1]}, {sizes[s][0], sizes[s][1]}};
      DLTensor arguments[3];
      lockstep_formulas_unbind_all(formulas);
      for (size_t i = 0; i < lockstep_entry_argument_count(entry); i++) {
        arguments[i] =
            (DLTensor){.device = HOST_DEVICE, .ndim = 2, .dtype = F32, .shape = shapes[i]};
        for (int d = 0; d < 2; d++)
          assert_ok(
              lockstep_formulas_bind(formulas, format("arg%zu.dim%d", i, d), shapes[i][d], &error));
      }
      cursor_t cursor = {formulas, 0};
      assert_ok(lockstep_plan(entry, backend, NULL, arguments, lockstep_entry_argument_count(entry),
                              compare_launch, &cursor, &error));
      assert_null(next_launch(&cursor));
    }
  }
}

RUN_TESTS(TEST(the_example_has_its_launch), TEST(refuses_with_the_step_and_the_reason),
          TEST(compute_at_decides_what_is_loaded_before_a_store), TEST(random_schedules_agree),
          TEST(sizes_are_bound_and_then_evaluated),
          TEST(the_expressions_are_what_the_launcher_computes))
