/* A seeded sweep of ragged shapes through the tensor-core kernels. Each must be the kernel that is
 * launched, have no fault, and agree with ref. */
#include "calls/random.h"
#include "support/testing.h"

static random_t random_state = {2026};

static int between(int low, int high) { return (int)random_between(&random_state, low, high); }

static void assert_agrees_by(const char *strategy, const char *source, const char *options) {
  const char *words = format("'%s' --backend %s %s", write_file("kernel.mlir", source),
                             lockstep_backend_name(backend), options);
  process_t plan = run_lockstep("plan %s", words),
            check = run_lockstep("check --trials 2 %s", words);
  if (!strstr(plan.out, format("  %s  ", strategy)) || check.status)
    fail_msg("%s\n%s\n%s%s%s%s", source, options, plan.out, plan.err, check.out, check.err);
}

/* With an initial C. `a` and `b` are "ik" or "ki", and "kj" or "jk". */
static void assert_product(const char *type, const char *sum, const char *a, const char *b,
                           const int *sizes, bool is_dynamic, const char *strategy) {
  const char *maps[3], *shapes[3], *types[3],
      *letters[] = {a, b, "ij"}, *options = same_string(type, "f32") ? "--allow-tf32" : "";
  for (int o = 0; o < 3; o++) {
    shapes[o] =
        format("%dx%dx%d", sizes[3], sizes[letters[o][0] - 'i'], sizes[letters[o][1] - 'i']);
    types[o] = format("tensor<%sx%s>", is_dynamic ? "?x?x?" : shapes[o], o < 2 ? type : sum);
    maps[o] = format("affine_map<(b, i, j, k) -> (b, %c, %c)>", letters[o][0], letters[o][1]);
    options = format("%s --shape %s", options, shapes[o]);
  }
  assert_agrees_by(
      strategy,
      format("!a = %s !b = %s !c = %s\nfunc.func @f(%%a: !a, %%b: !b, %%c: !c) -> !c {\n"
             "  %%d = linalg.contract indexing_maps = [%s, %s, %s] ins(%%a, %%b : !a, !b) outs(%%c "
             ": !c) -> !c\n  return %%d : !c }",
             types[0], types[1], types[2], maps[0], maps[1], maps[2]),
      options);
}

static void products_of_each_type_and_layout(void **state UNUSED) {
  static const char *const types[][2] = {
      {"f16", "f32"}, {"bf16", "f32"}, {"i8", "i32"}, {"f32", "f32"}, {"f16", "f16"}};
  for (int i = 0; i < 12; i++) {
    int grain = i % 3 ? 16 : 1; /* TMA reads these in place, and needs the others packed */
    int sizes[] = {between(2, 150 / grain) * grain, between(2, 150 / grain) * grain,
                   between(2, 200 / grain) * grain, between(1, 3)};
    assert_product(types[i % 5][0], types[i % 5][1], i & 1 ? "ki" : "ik", i & 2 ? "jk" : "kj",
                   sizes, i % 7 == 0, "tensor-core");
  }
}

static void skinny_and_empty_products(void **state UNUSED) {
  assert_product("f16", "f32", "ik", "kj", (int[]){16, 70, 16384, 1}, false, "split-k-finish");
  assert_product("i8", "i32", "ik", "jk", (int[]){3, 9, 3333, 2}, true, "split-k-finish");
  assert_product("f16", "f32", "ik", "kj", (int[]){5, 9, 0, 2}, true, "tensor-core");
  assert_product("bf16", "f32", "ik", "kj", (int[]){70, 40, 24, 150}, true, "tensor-core");
}

static void subnormal_factors_raise_no_alarm(void **state UNUSED) {
  static const char *const types[][3] = {
      {"f16", "i16", "3"}, {"bf16", "i16", "3"}, {"f32", "i32", "2097151"}};
  for (size_t i = 0; i < COUNT_OF(types); i++)
    assert_agrees_by(
        "tensor-core",
        format("!a = tensor<64x16x%s> !b = tensor<16x64x%s> !i = tensor<64x16x%s> !c = "
               "tensor<64x64xf32>\n"
               "func.func @f(%%bits: !i, %%b: !b) -> !c {\n"
               "  %%mask = arith.constant dense<%s> : !i %%c = arith.constant dense<0.0> : !c\n"
               "  %%low = arith.andi %%bits, %%mask : !i %%a = arith.bitcast %%low : !i to !a\n"
               "  %%d = linalg.matmul ins(%%a, %%b : !a, !b) outs(%%c : !c) -> !c\n  return %%d : "
               "!c }",
               types[i][0], types[i][0], types[i][1], types[i][2]),
        "--allow-tf32");
}

static void convolutions(void **state UNUSED) {
  for (int i = 0; i < 4; i++) {
    int size = between(6, 14), stride = 1 + i % 2, channels = i < 2 ? between(1, 9) : 16,
        filters = between(2, 80), out = (size - 3) / stride + 1;
    const char *type = i == 3 ? "i8" : "f16", *sum = i == 3 ? "i32" : "f32";
    const char *types =
        i == 1
            ? format(
                  "!x = tensor<2x%dx%dx%dx%s> !w = tensor<%dx%dx3x3x%s> !y = tensor<2x%dx%dx%dx%s>",
                  channels, size, size, type, filters, channels, type, filters, out, out, sum)
            : format(
                  "!x = tensor<2x%dx%dx%dx%s> !w = tensor<3x3x%dx%dx%s> !y = tensor<2x%dx%dx%dx%s>",
                  size, size, channels, type, channels, filters, type, out, out, filters, sum);
    assert_agrees_by("tensor-core-convolution",
                     format("%s\nfunc.func @f(%%x: !x, %%w: !w, %%y: !y) -> !y {\n  %%z = "
                            "linalg.conv_2d_%s {strides = dense<%d> : tensor<2xi64>} "
                            "ins(%%x, %%w : !x, !w) outs(%%y : !y) -> !y\n  return %%z : !y }",
                            types, i == 1 ? "nchw_fchw" : "nhwc_hwcf", stride),
                     "");
  }
}

/* Written out op by op, with a bias in memory, and weights that the module never rounds. */
static void attention_by_other_spellings(void **state UNUSED) {
  for (int i = 0; i < 2; i++)
    assert_agrees_by(
        "attention",
        format(
            "!q = tensor<%1$dx%3$dx%4$s> !k = tensor<%2$dx%3$dx%4$s> !s = tensor<%1$dx%2$dxf32> !r "
            "= tensor<%1$dxf32> !o = tensor<%1$dx%3$dxf32>\n"
            "func.func @f(%%q: !q, %%k: !k, %%v: !k, %%bias: !s) -> !o {\n"
            "  %%zero = arith.constant 0.0 : f32 %%low = arith.constant 0xFF800000 : f32 %%eighth "
            "= arith.constant dense<0.125> : !s\n"
            "  %%s = tensor.empty() : !s %%r = tensor.empty() : !r %%o = tensor.empty() : !o\n"
            "  %%s0 = linalg.fill ins(%%zero : f32) outs(%%s : !s) -> !s\n"
            "  %%dots = linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (i, k)>, "
            "affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>] ins(%%q, %%k : !q, "
            "!k) outs(%%s0 : !s) -> !s\n"
            "  %%scaled = arith.mulf %%dots, %%eighth : !s %%x = arith.addf %%scaled, %%bias : !s\n"
            "  %%r0 = linalg.fill ins(%%low : f32) outs(%%r : !r) -> !r %%r1 = linalg.fill "
            "ins(%%zero : f32) outs(%%r : !r) -> !r\n"
            "  %%top = linalg.reduce { arith.maximumf } ins(%%x : !s) outs(%%r0 : !r) dimensions = "
            "[1]\n"
            "  %%tops = linalg.broadcast ins(%%top : !r) outs(%%s : !s) dimensions = [1] %%d = "
            "arith.subf %%x, %%tops : !s %%e = math.exp %%d : !s\n"
            "  %%sum = linalg.reduce { arith.addf } ins(%%e : !s) outs(%%r1 : !r) dimensions = "
            "[1]\n"
            "  %%sums = linalg.broadcast ins(%%sum : !r) outs(%%s : !s) dimensions = [1] %%p = "
            "arith.divf %%e, %%sums : !s\n"
            "  %%o0 = linalg.fill ins(%%zero : f32) outs(%%o : !o) -> !o %%y = linalg.matmul "
            "ins(%%p, %%v : !s, !k) outs(%%o0 : !o) -> !o\n"
            "  return %%y : !o }",
            between(2, 150), between(2, 300), i ? 64 : 80, i ? "bf16" : "f16"),
        "");
}

/* As torch.export writes scaled_dot_product_attention: all in f32, with a part of the scale on each
 * factor, an added mask, and zeros for a row that has no key. `mask` gives %mask from %bias. */
static const char *exported_attention(const char *type, int group, int queries, int keys,
                                      const char *mask) {
  const char *body = read_text(build_path("share/cuda/exported_attention.mlir.in"));
  const char *gap = strstr(body, "MASK");
  return format("!h = %1$s\n!q = tensor<2x%2$dx%3$dx32x!h>\n!k = tensor<2x%4$dx32x!h>\n"
                "!bias = tensor<%3$dx%4$dx!h>\n!s = tensor<2x%2$dx%3$dx%4$dxf32>\n"
                "!all = tensor<2x%2$dx%3$dxi1>\n!o = tensor<2x%2$dx%3$dx32xf32>\n"
                "!wide = tensor<2x%4$dx32xf32>\n%5$s",
                type, group, queries, keys,
                format("%.*s%s%s", (int)(gap - body), body, mask, gap + strlen("MASK")));
}

static void attention_as_pytorch_exports_it(void **state UNUSED) {
  const char *added = "%mask = arith.extf %bias : !h to f32";
  const char *causal = "%is_seen = arith.cmpi sle, %key, %query : index\n"
                       "%mask = arith.select %is_seen, %zero, %low : f32";
  /* Every third row has no key. */
  const char *padded = "%three = arith.constant 3 : index\n"
                       "%rest = arith.remui %query, %three : index\n"
                       "%is_seen = arith.cmpi ult, %key, %rest : index\n"
                       "%mask = arith.select %is_seen, %zero, %low : f32";
  assert_agrees_by("attention", exported_attention("bf16", 2, 70, 70, causal), "");
  assert_agrees_by("attention", exported_attention("f16", 1, 20, 136, added), "");
  assert_agrees_by("attention", exported_attention("f16", 1, 9, 24, padded), "");
  assert_agrees_by("attention", exported_attention("bf16", 1, 1, 200, added), "");
  assert_agrees_by("split-k-finish", exported_attention("bf16", 2, 1, 1100, added), "");
  assert_agrees_by("split-k-finish", exported_attention("f16", 1, 4, 1024, padded), "");
}

/* The option for a 16x16 input: `first` in its first element, 0 in the rest of that row, and then
 * `rest`. */
static const char *square_input(const char *name, double first, double rest) {
  enum { SIDE = 16 };
  double values[SIDE * SIDE] = {first};
  for (size_t i = SIDE; i < COUNT_OF(values); i++) values[i] = rest;
  DLTensor array = array_of(BF16, "16x16", values);
  assert_ok(npy_write(temporary_path(name), &array, &error));
  return format(" --input '%s'", temporary_path(name));
}

/* All keys but the first score -88, so their weights are subnormal, and nothing else adds to most
 * columns. */
static void subnormal_weights_raise_no_alarm(void **state UNUSED) {
  static const char *const endings[] = {
      "%y = linalg.matmul ins(%weights, %v : !s, !h) outs(%zeros : !s) -> !s",
      "%narrow = arith.truncf %weights : !s to !h\n"
      "%y = linalg.matmul ins(%narrow, %v : !h, !h) outs(%zeros : !s) -> !s"};
  const char *inputs = format("%s%s%s", square_input("q.npy", 0, 1), square_input("k.npy", 0, -5.5),
                              square_input("v.npy", 1, 1));
  for (size_t i = 0; i < COUNT_OF(endings); i++)
    assert_agrees_by(
        "attention",
        format("!h = tensor<16x16xbf16> !s = tensor<16x16xf32>\n"
               "func.func @f(%%q: !h, %%k: !h, %%v: !h) -> !s {\n"
               "  %%zeros = arith.constant dense<0.0> : !s\n"
               "  %%dots = linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (i, k)>,\n"
               "    affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]\n"
               "    ins(%%q, %%k : !h, !h) outs(%%zeros : !s) -> !s\n"
               "  %%weights = linalg.softmax dimension(1) ins(%%dots : !s) outs(%%zeros : !s)\n"
               "    -> !s\n"
               "  %s\n  return %%y : !s }",
               endings[i]),
        inputs);
}

RUN_TESTS(TEST(attention_as_pytorch_exports_it), TEST(subnormal_weights_raise_no_alarm),
          TEST(products_of_each_type_and_layout), TEST(skinny_and_empty_products),
          TEST(subnormal_factors_raise_no_alarm), TEST(convolutions),
          TEST(attention_by_other_spellings))
