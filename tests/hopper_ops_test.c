/* NVIDIA's ops, against values worked out from the PTX manual. On a GPU this holds the model's
 * reading of the manual against the hardware. */
#include "support/testing.h"

#include <math.h>

#define SHARED "#gpu.address_space<workgroup>"

static lockstep_status_t compile_watched(const lockstep_entry_t *entry,
                                         lockstep_executable_t **out) {
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.find_faults = true;
  lockstep_status_t status = lockstep_compile(entry, backend, &options, out, &error);
  if (*out) at_test_end(*out, (void (*)(void *))lockstep_executable_destroy);
  return status;
}

static void run(const char *source, const DLTensor *arguments, size_t count) {
  lockstep_executable_t *executable = NULL;
  assert_ok(compile_watched(entry_of(source), &executable));
  assert_ok(call(executable, arguments, count, NULL, 0));
}

/* `body` has %t, %tx, %all, %c0 to %c4, and leaves an i32 in %r. */
static const char *block_source(int threads, const char *buffers, const char *body) {
  return format("func.func @f(%%out: memref<?xi32>) {\n"
                "%%c0 = arith.constant 0 : index %%c1 = arith.constant 1 : index %%c2 = "
                "arith.constant 2 : index "
                "%%c4 = arith.constant 4 : index %%n = arith.constant %d : index\n"
                "gpu.launch blocks(%%bx, %%by, %%bz) in (%%gx = %%c1, %%gy = %%c1, %%gz = %%c1) "
                "threads(%%tx, %%ty, %%tz) in (%%sx = %%n, %%sy = %%c1, %%sz = %%c1) %s {\n"
                "%%t = arith.index_cast %%tx : index to i32 %%all = arith.constant -1 : i32\n%s\n"
                "memref.store %%r, %%out[%%tx] : memref<?xi32> gpu.terminator }\nreturn }",
                threads, buffers, body);
}

#define assert_each(threads, buffers, body, expected)                                              \
  do {                                                                                             \
    DLTensor out = array_of(I32, #threads, NULL);                                                  \
    run(block_source(threads, buffers, body), &out, 1);                                            \
    for (int t = 0; t < (threads); t++)                                                            \
      assert_int_equal(array_get_integer(&out, t), (int32_t)(expected));                           \
  } while (0)

#define THIRDS                                                                                     \
  "%three = arith.constant 3 : i32 %m = arith.remui %t, %three : i32 %z = arith.constant 0 : i32 " \
  "%p = arith.cmpi eq, %m, %z : i32\n"

static void votes_and_reductions(void **state UNUSED) {
  assert_each(32, "", THIRDS "%r = nvvm.vote.sync ballot %all, %p -> i32", 0x49249249);
  assert_each(32, "",
              THIRDS "%a = nvvm.vote.sync all %all, %p -> i1 %r = arith.extui %a : i1 to i32", 0);
  assert_each(32, "", THIRDS "%r = nvvm.match.sync any %all, %m : i32 -> i32",
              0x49249249U << t % 3);
  assert_each(64, "", "%r = nvvm.redux.sync add %t, %all : i32 -> i32", t < 32 ? 496 : 1520);
  assert_each(32, "",
              "%v = arith.addi %t, %all : i32 %r = nvvm.redux.sync umin %v, %all : i32 -> i32", 0);
  assert_each(32, "",
              "%v = arith.addi %t, %all : i32 %r = nvvm.redux.sync min %v, %all : i32 -> i32", -1);
  assert_each(64, "", "%e = nvvm.elect.sync -> i1 %r = arith.extui %e : i1 to i32", t % 32 == 0);
  assert_each(96, "",
              THIRDS
              "%v = arith.extui %p : i1 to i32 %r = nvvm.barrier #nvvm.reduction<popc> %v -> i32",
              32);
  assert_each(32, "", "%r = nvvm.read.ptx.sreg.lanemask.le : i32", (UINT64_C(2) << t) - 1);
}

static void shuffles_in_segments(void **state UNUSED) {
  const char *body = "%%o = arith.constant 3 : i32 %%c = arith.constant %d : i32 %%r = "
                     "nvvm.shfl.sync %s %%all, %%t, %%o, %%c : i32 -> i32";
  assert_each(32, "", format(body, 0x181F, "down"), t % 8 < 5 ? t + 3 : t);
  assert_each(32, "", format(body, 0x1800, "up"), t % 8 >= 3 ? t - 3 : t);
  assert_each(32, "", format(body, 0x181F, "idx"), t / 8 * 8 + 3);
  assert_each(32, "", "%r, %ok = gpu.rotate %t, 5, 32 : i32", (t + 5) % 32);
}

static void matrices_go_through_shared_memory_transposed(void **state UNUSED) {
  /* Lane t holds elements 2t and 2t + 1 of a tile. */
  assert_each(
      32, "workgroup(%s: memref<64xi16, 3>)",
      "%base = memref.extract_aligned_pointer_as_index %s : memref<64xi16, 3> -> index\n"
      "%c8 = arith.constant 8 : index %c16 = arith.constant 16 : index %row = arith.remui %tx, %c8 "
      ": index\n"
      "%o = arith.muli %row, %c16 : index %a = arith.addi %base, %o : index %a32 = "
      "arith.index_cast %a : index to i32\n"
      "%p = llvm.inttoptr %a32 : i32 to !llvm.ptr<3> %k = arith.constant 0x20002 : i32 %h = "
      "arith.constant 0x10000 : i32\n"
      "%even = arith.muli %t, %k : i32 %v = arith.addi %even, %h : i32\n"
      "nvvm.stmatrix %p, %v {layout = #nvvm.mma_layout<row>, shape = #nvvm.ld_st_matrix_shape<m = "
      "8, n = 8>, eltType = #nvvm.ld_st_matrix_elt_type<b16>} : !llvm.ptr<3>, i32\n"
      "nvvm.bar.warp.sync %all : i32\n"
      "%r = nvvm.ldmatrix %p {num = 1 : i32, layout = #nvvm.mma_layout<col>, shape = "
      "#nvvm.ld_st_matrix_shape<m = 8, n = 8>, eltType = #nvvm.ld_st_matrix_elt_type<b16>} : "
      "(!llvm.ptr<3>) -> i32",
      (t % 4 * 16 + t / 4) * 0x10001 + (8 << 16));
}

static void a_copy_signals_an_mbarrier_that_is_polled(void **state UNUSED) {
  assert_each(
      32, "workgroup(%s: memref<32xi32, 3>)",
      "%bar = nvgpu.mbarrier.create -> !nvgpu.mbarrier.group<memorySpace = " SHARED ">\n"
      "%first = arith.cmpi eq, %tx, %c0 : index\n"
      "nvgpu.mbarrier.init %bar[%c0], %n, predicate = %first : !nvgpu.mbarrier.group<memorySpace "
      "= " SHARED "> gpu.barrier\n"
      "%a = nvgpu.mbarrier.get %bar[%c0] : !nvgpu.mbarrier.group<memorySpace = " SHARED
      "> -> i32 %p = llvm.inttoptr %a : i32 to !llvm.ptr<3>\n"
      "%copy = nvgpu.device_async_copy %out[%tx], %s[%tx], 1 : memref<?xi32> to memref<32xi32, 3>\n"
      "nvvm.cp.async.mbarrier.arrive %p {noinc = true} : !llvm.ptr<3> %even = arith.constant 0 : "
      "i32\n"
      "scf.while : () -> () { %done = nvvm.mbarrier.try_wait %p, %even : !llvm.ptr<3>, i32 -> i1\n"
      "  %true = arith.constant true %more = arith.xori %done, %true : i1 scf.condition(%more) } "
      "do { scf.yield }\n"
      "%other = arith.xori %tx, %c2 : index %r = memref.load %s[%other] : memref<32xi32, 3>",
      t ^ 2);
}

static void cluster_ids(void **state UNUSED) {
  DLTensor out = array_of(I64, "4x6", NULL);
  run("func.func @f(%out: memref<4x6xindex>) {\n%c1 = arith.constant 1 : index %c2 = "
      "arith.constant 2 : index %c3 = arith.constant 3 : index\n"
      "%c4 = arith.constant 4 : index %c6 = arith.constant 6 : index %c10 = arith.constant 10 : "
      "index\n"
      "gpu.launch clusters(%cx, %cy, %cz) in (%kx = %c2, %ky = %c3, %kz = %c1) blocks(%bx, %by, "
      "%bz) in (%gx = %c4, %gy = %c6, %gz = %c1) "
      "threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {\n"
      "%rank = nvvm.read.ptx.sreg.cluster.ctarank : i32 %r = arith.index_cast %rank : i32 to "
      "index\n"
      "%y = gpu.cluster_id y %tens = arith.muli %y, %c10 : index %v = arith.addi %tens, %r : "
      "index\n"
      "memref.store %v, %out[%bx, %by] : memref<4x6xindex> gpu.terminator }\nreturn }",
      &out, 1);
  for (int x = 0; x < 4; x++)
    for (int y = 0; y < 6; y++)
      assert_int_equal(array_get_integer(&out, 6 * x + y), y / 3 * 10 + y % 3 * 2 + x % 2);
}

static void subgroup_matrices_of_integers(void **state UNUSED) {
  DLTensor a = array_of(I8, "16x16", NULL), b = array_of(I8, "16x16", NULL),
           c = array_of(I32, "16x16", NULL);
  run("!a = !gpu.mma_matrix<16x16xsi8, \"AOp\"> !b = !gpu.mma_matrix<16x16xsi8, \"BOp\"> !c = "
      "!gpu.mma_matrix<16x16xi32, \"COp\">\n"
      "func.func @f(%A: memref<16x16xi8>, %B: memref<16x16xi8>, %C: memref<16x16xi32>) {\n"
      "%c0 = arith.constant 0 : index %c1 = arith.constant 1 : index %n = arith.constant 32 : "
      "index\n"
      "gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, "
      "%tz) in (%sx = %n, %sy = %c1, %sz = %c1) {\n"
      "%a = gpu.subgroup_mma_load_matrix %A[%c0, %c0] {leadDimension = 16 : index} : "
      "memref<16x16xi8> -> !a\n"
      "%b = gpu.subgroup_mma_load_matrix %B[%c0, %c0] {leadDimension = 16 : index, transpose} : "
      "memref<16x16xi8> -> !b\n"
      "%five = arith.constant 5 : i32 %c = gpu.subgroup_mma_constant_matrix %five : !c\n"
      "%d = gpu.subgroup_mma_compute %a, %b, %c {b_transpose} : !a, !b -> !c\n"
      "gpu.subgroup_mma_store_matrix %d, %C[%c0, %c0] {leadDimension = 16 : index} : !c, "
      "memref<16x16xi32> gpu.terminator }\nreturn }",
      ARGUMENTS(a, b, c));
  for (int i = 0; i < 256; i++) {
    int64_t sum = 5;
    for (int k = 0; k < 16; k++)
      sum += array_get_integer(&a, i / 16 * 16 + k) * array_get_integer(&b, i % 16 * 16 + k);
    assert_int_equal(array_get_integer(&c, i), sum);
  }
}

/* Loads a box that hangs over the tensor's edges, and shows shared memory as it lies. */
static void assert_box(int rank, int swizzle, bool fills_with_nan) {
  static const char *const swizzles[] = {"none", "swizzle_32b", "swizzle_64b", "swizzle_128b"};
  int width = 4 << swizzle, rows = 1 << (rank - 1), count = width * rows;
  const char *outer = format("%.*s", 2 * (rank - 1), "3x3x3x3x"),
             *twos = format("%.*s", 2 * (rank - 1), "2x2x2x2x");
  DLTensor x = array_of(F32, format("%s%d", outer, width), NULL),
           y = array_of(F32, format("%d", count), NULL);
  run(format("!x = memref<%s%dxf32> !tile = memref<%s%dxf32, 3> !flat = memref<%dxf32, 3>\n"
             "!map = !nvgpu.tensormap.descriptor<tensor = !tile, swizzle = %s, l2promo = none, oob "
             "= %s, interleave = none>\n"
             "!bar = !nvgpu.mbarrier.group<memorySpace = " SHARED
             "> memref.global \"private\" @tile : !flat {alignment = 1024}\n"
             "func.func @f(%%x: !x, %%y: memref<?xf32>) {\n%%c0 = arith.constant 0 : index %%c1 = "
             "arith.constant 1 : index %%c2 = arith.constant 2 : index\n"
             "%%w = arith.constant %d : index %%n = memref.dim %%y, %%c0 : memref<?xf32> %%any = "
             "memref.cast %%x : !x to memref<*xf32>\n"
             "%%map = nvgpu.tma.create.descriptor %%any box[%s%%w] : memref<*xf32> -> !map\n"
             "gpu.launch blocks(%%bx, %%by, %%bz) in (%%gx = %%c1, %%gy = %%c1, %%gz = %%c1) "
             "threads(%%t, %%ty, %%tz) in (%%sx = %%c1, %%sy = %%c1, %%sz = %%c1) {\n"
             "%%tile = memref.get_global @tile : !flat %%bar = nvgpu.mbarrier.create -> !bar "
             "nvgpu.mbarrier.init %%bar[%%c0], %%c1 : !bar\n"
             "%%bytes = arith.constant %d : index nvgpu.mbarrier.arrive.expect_tx %%bar[%%c0], "
             "%%bytes : !bar\n"
             "%%at = memref.extract_aligned_pointer_as_index %%tile : !flat -> index %%at32 = "
             "arith.index_cast %%at : index to i32\n"
             "%%local = llvm.inttoptr %%at32 : i32 to !llvm.ptr<3> %%to = llvm.addrspacecast "
             "%%local : !llvm.ptr<3> to !llvm.ptr<7>\n"
             "%%b = nvgpu.mbarrier.get %%bar[%%c0] : !bar -> i32 %%signal = llvm.inttoptr %%b : "
             "i32 to !llvm.ptr<3>\n"
             "%%raw = builtin.unrealized_conversion_cast %%map : !map to !llvm.ptr %%left = "
             "arith.constant -4 : i32 %%i2 = arith.constant 2 : i32 %%i1 = arith.constant 1 : i32\n"
             "nvvm.cp.async.bulk.tensor.shared.cluster.global %%to, %%raw, %%signal, "
             "box[%%left%.*s] : !llvm.ptr<7>, !llvm.ptr\n"
             "%%false = arith.constant false nvgpu.mbarrier.try_wait.parity %%bar[%%c0], %%false, "
             "%%n : !bar\n"
             "scf.for %%i = %%c0 to %%n step %%c1 { %%v = memref.load %%tile[%%i] : !flat "
             "memref.store %%v, %%y[%%i] : memref<?xf32> }\n"
             "gpu.terminator }\nreturn }",
             outer, width, twos, width, count, swizzles[swizzle], fills_with_nan ? "nan" : "zero",
             width, format("%.*s", 5 * (rank - 1), "%c2, %c2, %c2, %c2, "), 4 * count,
             5 * (rank - 1), ", %i1, %i1, %i2, %i1"),
      ARGUMENTS(x, y));
  for (int i = 0; i < count; i++) {
    int element = i % width - 4, stride = width;
    bool inside = element >= 0;
    for (int d = 1; d < rank; d++, stride *= 3) {
      int at = (i / width >> (d - 1) & 1) + (d == 3 ? 2 : 1);
      inside &= at < 3;
      element += at * stride;
    }
    double got = get_float(&y, i ^ (i / 32 % (1 << swizzle)) * 4);
    assert_true(inside ? got == element : fills_with_nan ? isnan(got) : got == 0);
  }
}

static void tensor_loads_of_each_rank_and_swizzle(void **state UNUSED) {
  for (int rank = 1; rank <= 5; rank++) assert_box(rank, rank > 1 ? rank - 2 : 0, rank % 2);
  assert_box(5, 1, false);
}

static void nvgpu_warpgroup_ops_give_the_product(void **state UNUSED) {
  DLTensor a = array_of(F16, "64x64", NULL), b = array_of(F16, "64x64", NULL),
           c = array_of(F32, "64x64", NULL);
  for (int i = 0; i < 64 * 64; i++)
    array_set_float(&a, i, i % 7 - 3), array_set_float(&b, i, i % 11 - 5);
  run(read_text(build_path("share/faults/warpgroup.mlir")), ARGUMENTS(a, b, c));
  for (int i = 0; i < 64 * 64; i++) {
    double sum = 0;
    for (int k = 0; k < 64; k++)
      sum += get_float(&a, i / 64 * 64 + k) * get_float(&b, k * 64 + i % 64);
    assert_true(get_float(&c, i) == sum);
  }
}

static void kernels_print(void **state UNUSED) {
  const char *path = write_file("print.mlir", "gpu.module @m { gpu.func @k(%x: f32) kernel { %t = "
                                              "gpu.thread_id x %m = arith.constant -7 : i32\n"
                                              "gpu.printf \"%lld: %5.2f %d%% %x\\n\", %t, %x, %m, "
                                              "%m : index, f32, i32, i32 gpu.return } }");
  process_t process = run_lockstep("run '%s' --backend %s --block 2 --input 1.5", path,
                                   lockstep_backend_name(backend));
  assert_string_equal(process.out, "0:  1.50 -7% fffffff9\n1:  1.50 -7% fffffff9\n");
}

static void a_bare_kernel_needs_its_geometry(void **state UNUSED) {
  const char *path = build_path("share/faults/exchange.mlir"),
             *name = lockstep_backend_name(backend);
  assert_contains(run_lockstep("run '%s' --backend %s", path, name).err,
                  "needs a grid and a block");
  assert_contains(run_lockstep("run '%s' --backend %s --grid 1,65536 --block 64", path, name).err,
                  "the grid's y size is 65536, and the limit is 65535");
  assert_contains(
      run_lockstep("run '%s' --backend %s --block 64 --shared-bytes 240000", path, name).err,
      "dynamic shared memory in bytes is 240000");
  assert_exit(
      run_lockstep("run '%s' --backend %s --grid 3x1 --block 64 --entry exchange", path, name), 0);
}

static void the_model_names_what_it_lacks(void **state UNUSED) {
  if (same_string(lockstep_backend_name(backend), "cuda")) skip();
  lockstep_executable_t *executable = NULL;
  assert_status(
      compile_watched(entry_of(block_source(1, "", "%r = nvvm.read.ptx.sreg.clock : i32")),
                      &executable),
      LOCKSTEP_UNSUPPORTED, "test.mlir:5:6: the GPU model lacks 'nvvm.read.ptx.sreg.clock'");
  assert_status(
      compile_watched(entry_of(block_source(
                          1, "", "%r = llvm.inline_asm \"mov.u32 $0, 1;\", \"=r\" : () -> i32")),
                      &executable),
      LOCKSTEP_UNSUPPORTED, "test.mlir:5:6: inline PTX ('llvm.inline_asm') has no meaning in MLIR");
}

RUN_TESTS(TEST(votes_and_reductions), TEST(shuffles_in_segments),
          TEST(matrices_go_through_shared_memory_transposed),
          TEST(a_copy_signals_an_mbarrier_that_is_polled), TEST(cluster_ids),
          TEST(subgroup_matrices_of_integers), TEST(tensor_loads_of_each_rank_and_swizzle),
          TEST(nvgpu_warpgroup_ops_give_the_product), TEST(kernels_print),
          TEST(a_bare_kernel_needs_its_geometry), TEST(the_model_names_what_it_lacks))
