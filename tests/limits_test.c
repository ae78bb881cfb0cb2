/* Hard limits, and all the ways in which a run can be cut short. */
#include "support/testing.h"

#include <dirent.h>

static const char *module_of(const char *text) { return write_file("f.mlir", text); }

static void each_limit_is_named_and_can_be_raised(void **state UNUSED) {
  text_t deep = {0};
  text_printf(&deep, "func.func @f() attributes {deep = ");
  for (int i = 0; i < 600; i++) text_printf(&deep, i < 300 ? "[" : "]");
  text_printf(&deep, "} { return }");
  const char *file = module_of(at_test_end(deep.data, free));
  assert_says(2, "f.mlir:1: brackets are nested more than 256 deep (--max-nesting", "run '%s'",
              file);
  assert_says(0, "", "run '%s' --max-nesting 400", file);
  assert_says(2, "more than 100 bytes (--max-file-bytes", "run '%s' --max-file-bytes 100", file);
  assert_says(2, "more than 100000 bytes", "run /dev/zero --max-file-bytes 100000");

  file = module_of(
      "!t = tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>\nfunc.func @f(%x: f32) -> f32 {\n"
      "  %t = tensor.splat %x : !t\n  %u = arith.negf %t : !t\n  %s = tensor.collapse_shape %u [] "
      ": !t into tensor<f32>\n"
      "  %y = tensor.extract %s[] : tensor<f32>\n  return %y : f32\n}");
  assert_says(2, "rank 18, and the limit is 16 (--max-rank", "run '%s'", file);
  assert_says(0, "= -2", "run '%s' --max-rank 18 --input 2 --backend ref", file);

  const char *add = build_path("share/examples/add.mlir");
  assert_says(2, "the arguments take 8000000000000000 bytes", "run '%s' --shape 1000000x1000000000",
              add);
  assert_says(2, "--max-buffer-bytes raises it",
              "check '%s' --shape 100x100 --max-buffer-bytes 50000", add);
}

static const char allocating[] =
    "func.func @f(%n: index, %ok: i1) -> tensor<?xf32> {\n  %one = arith.constant 1.0 : f32\n"
    "  %t = tensor.splat %one[%n] : tensor<?xf32>\n  cf.assert %ok, \"not ok\"\n  return %t : "
    "tensor<?xf32>\n}";

static void the_library_returns_them_as_errors(void **state UNUSED) {
  for (int i = 0; i < 2; i++) {
    lockstep_executable_t *executable =
        compile_with(entry_of(allocating), find_backend(i ? "sim" : "ref"), 3);
    DLTensor y;
    assert_status(call(executable, ARGUMENTS(ARRAY(I64, "", 1e15), ARRAY(I1, "", 1)), &y, 1),
                  LOCKSTEP_OUT_OF_MEMORY, "out of memory");
    assert_status(call(executable, ARGUMENTS(ARRAY(I64, "", 5), ARRAY(I1, "", 0)), &y, 1),
                  LOCKSTEP_KERNEL_FAULT, "not ok");
    assert_ok(call(executable, ARGUMENTS(ARRAY(I64, "", 2), ARRAY(I1, "", 1)), &y, 1));
    assert_values(y, "2", 1, 1);
  }
}

static void runaway_code_is_a_fault(void **state UNUSED) {
  assert_says(1, "overflowed the stack", "run '%s' --backend ref -O0",
              module_of("func.func @f(%x: f32) -> f32 {\n  %y = call @f(%x) : (f32) -> f32\n  %z = "
                        "arith.subf %x, %y : f32\n  return %z : f32\n}"));
  const char *divides = module_of("func.func @f(%x: i32, %y: i32) -> i32 {\n  %z = arith.divsi %x, "
                                  "%y : i32\n  return %z : i32\n}");
  for (int i = 0; i < 2; i++)
    assert_says(1, "2 | %z = arith.divsi", "run '%s' --backend %s --input 1 --input 0", divides,
                i ? "sim" : "ref");
  assert_says(1, "out-of-bounds", "run '%s' --backend ref --input _ --input 123456789",
              module_of("func.func @f(%m: memref<4xindex>, %i: index) {\n  memref.store %i, %m[%i] "
                        ": memref<4xindex>\n  return\n}"));
  assert_says(2, "the pass 'crash' crashed", "run '%s' --pipeline cse,crash %s",
              build_path("share/examples/add.mlir"), with_test_passes());
}

static int count_files(const char *folder) {
  int count = 0;
  DIR *listing = opendir(folder);
  for (const struct dirent *entry; listing && (entry = readdir(listing));)
    count += entry->d_name[0] != '.';
  if (listing) closedir(listing);
  return count;
}

static void a_full_disk_leaves_no_part_of_a_file(void **state UNUSED) {
  const char *out = temporary_path("out"), *cache = temporary_path("cache");
  const char *command =
      format("LOCKSTEP_CACHE_DIR='%s' '%s' run '%s' --backend ref --shape 300x300 --out '%s'",
             cache, build_path("bin/lockstep"), build_path("share/examples/add.mlir"), out);
  process_t full = run_shell(format("ulimit -f 64; %s", command));
  assert_exit(full, 2);
  assert_contains(full.err, "out0.npy: File too large");
  assert_int_equal(count_files(out), 0);
  assert_exit(run_shell(command), 0);
  assert_says(2, "cannot write the output", "backends >/dev/full");
}

/* The program says when it has started, so that the signal cannot come too early. */
static void an_interrupt_leaves_no_worker(void **state UNUSED) {
  const char *file = module_of(
      "llvm.func @fflush(!llvm.ptr) -> i32\nllvm.func @getpid() -> i32\nfunc.func @main() {\n"
      "  %pid = llvm.call @getpid() : () -> i32\n  vector.print %pid : i32\n  %all = "
      "llvm.mlir.zero : !llvm.ptr\n"
      "  %r = llvm.call @fflush(%all) : (!llvm.ptr) -> i32\n  cf.br ^again\n^again:\n  cf.br "
      "^again\n}");
  process_t run = run_shell(format(
      "cd '%s' && mkfifo said && { env --default-signal=INT '%s' run '%s' --backend ref -O0 >said "
      "& } && "
      "read worker <said && kill -INT $! && { wait $!; echo status $?; } && ! kill -0 $worker",
      temporary_path(""), build_path("bin/lockstep"), file));
  assert_exit(run, 0);
  assert_contains(run.out, "status 130");
  assert_contains(run.err, "interrupted");
}

/* Enough for core/jit/long_functions.c to inline the entry, and to cut its block. */
static void a_function_takes_a_hundred_buffers(void **state UNUSED) {
  enum { COUNT = 100 };
  const char *parameters = "", *body = "", *values = "", *types = "";
  DLTensor arguments[COUNT], results[COUNT];
  for (int i = 0; i < COUNT; i++) {
    const char *comma = i ? ", " : "";
    parameters = format("%s%s%%a%d: tensor<2xf32>", parameters, comma, i);
    body = format("%s%%r%d = arith.addf %%a%d, %%a%d : tensor<2xf32>\n", body, i, i, COUNT - 1);
    values = format("%s%s%%r%d", values, comma, i);
    types = format("%s%stensor<2xf32>", types, comma);
    arguments[i] = ARRAY(F32, "2", i, -i);
  }
  const char *source = format("func.func @f(%s) -> (%s) {\n%sreturn %s : %s\n}", parameters, types,
                              body, values, types);
  assert_ok(call(compile(source), arguments, COUNT, results, COUNT));
  for (int i = 0; i < COUNT; i++) assert_values(results[i], "2", i + COUNT - 1, -(i + COUNT - 1));
}

/* The long block begins with a phi, and is in a loop. */
static void a_long_block_keeps_its_branches(void **state UNUSED) {
  enum { STEPS = 1100, ROUNDS = 3 };
  text_t body = {0};
  for (int i = 0; i < STEPS; i++)
    text_printf(&body, "%%x%d = arith.addf %%x%d, %%one : f32\n", i + 1, i);
  const char *source = format(
      "func.func @f(%%x: f32, %%one: f32, %%n: index) -> f32 {\n"
      "%%c0 = arith.constant 0 : index\n%%c1 = arith.constant 1 : index\n"
      "%%r = scf.for %%i = %%c0 to %%n step %%c1 iter_args(%%sum = %%x) -> f32 {\n"
      "%%first = arith.cmpi eq, %%i, %%c0 : index\n"
      "%%x0 = scf.if %%first -> f32 { scf.yield %%one : f32 } else { scf.yield %%sum : f32 }\n"
      "%sscf.yield %%x%d : f32\n}\nreturn %%r : f32\n}",
      body.data, STEPS);
  text_free(&body);
  for (int level = 0; level <= 3; level += 3) {
    DLTensor sum;
    assert_ok(call(compile_with(entry_of(source), backend, level),
                   ARGUMENTS(ARRAY(F32, "", 7), ARRAY(F32, "", 1), ARRAY(I64, "", ROUNDS)), &sum,
                   1));
    assert_values(sum, "", 1 + ROUNDS * STEPS);
  }
}

RUN_TESTS(TEST(each_limit_is_named_and_can_be_raised), TEST(a_function_takes_a_hundred_buffers),
          TEST(a_long_block_keeps_its_branches), TEST(the_library_returns_them_as_errors),
          TEST(runaway_code_is_a_fault), TEST(a_full_disk_leaves_no_part_of_a_file),
          TEST(an_interrupt_leaves_no_worker))
