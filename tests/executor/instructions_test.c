/* Single instructions. The expected values are worked out from the manual's definitions. */
#include "executor.h"

#include "frontends/ptx/compile/decoder.h"
#include "model/machine/tensor_core.h"

#include <inttypes.h>

/* The result is %h, %r, %d or %p: of 16, 32 or 64 bits, or a predicate. */
static const struct {
  const char *code;
  uint64_t expected;
} cases[] = {
    {"add.sat.s32 %r, 0x7FFFFFFF, 1;", 0x7FFFFFFF},
    {"add.cc.u32 %r, -1, 1; addc.u32 %r, 5, 0;", 6},
    {"sub.cc.u32 %r, 0, 1; subc.u32 %r, 5, 2;", 2},
    {"sub.cc.u32 %r, 5, 1; addc.u32 %r, 0, 0;", 1},
    {"vabsdiff4.u32.u32.u32.add %r, 0x01FF0305, 0x02000503, 1;", 261},
    {".local .b32 bits; ld.local.b32 %r, [bits]; and.b32 %r, %r, -16; or.b32 %r, %r, 5;"
     "and.b32 %r, %r, 15;",
     5},
    {"mad.lo.cc.u32 %r, -1, -1, -1; madc.hi.u32 %r, -1, -1, 0;", 0xFFFFFFFF},
    {"mul.hi.s16 %h, -32768, 3;", 0xFFFE},
    {"mul.wide.s16 %r, -2, 3;", 0xFFFFFFFA},
    {"mul24.hi.u32 %r, 0x1FFFFFF, 0x10000;", 0xFFFFFF},
    {"div.s64 %d, -7, 2;", (uint64_t)-3},
    {"rem.s16 %h, -7, 2;", 0xFFFF},
    {"div.s64 %d, 0x8000000000000000, -1;", UINT64_C(1) << 63},
    {"sad.s32 %r, -3, 4, 10;", 17},
    {"dp4a.s32.u32 %r, 0xFF020304, 0xFF010101, 1;", (uint32_t)(1 + 4 + 3 + 2 - 255)},
    {"dp2a.hi.u32.s32 %r, 0x00020003, 0xFF050000, 0;", 13},
    {"max.s16x2.relu %r, 0xFFFF0001, 0xFFFE0002;", 2},
    {"add.u16x2 %r, 0x0001FFFF, 0x00010001;", 0x00020000},
    {"bfe.s32 %r, 0x00000F00, 8, 4;", 0xFFFFFFFF},
    {"bfe.s32 %r, 0x80000000, 40, 4;", 0xFFFFFFFF},
    {"bfi.b32 %r, 0xAB, 0xFFFFFFFF, 4, 8;", 0xFFFFFABF},
    {"bfind.s32 %r, -1;", 0xFFFFFFFF},
    {"bfind.shiftamt.u64 %r, 0x100;", 55},
    {"clz.b32 %r, 0;", 32},
    {"popc.b64 %r, -1;", 64},
    {"brev.b32 %r, 3;", 0xC0000000},
    {"fns.b32 %r, 0xAAAAAAAA, 3, -2;", 1},
    {"bmsk.clamp.b32 %r, 30, 40;", 0xC0000000},
    {"szext.wrap.s32 %r, 0x80, 8;", 0xFFFFFF80},
    {"lop3.b32 %r, 0xF0, 0xCC, 0xAA, 0x96;", 0x96},
    {"shf.r.clamp.b32 %r, 1, 2, 99;", 2},
    {"shf.l.wrap.b32 %r, 0x80000000, 1, 33;", 3},
    {"shr.s16 %h, -4, 99;", 0xFFFF},
    {"prmt.b32 %r, 0x80030201, 0x08070605, 0xB740;", 0xFF080501},
    {"prmt.b32.b4e %r, 0x03020100, 0x07060504, 0;", 0x05060700},
    {"add.rz.f32 %r, 0f3F800000, 0f33FFFFFF;", 0x3F800000},
    {"add.rp.f32 %r, 0f3F800000, 0f00000001;", 0x3F800001},
    {"sub.rm.f32 %r, 1.0, 1.0;", 0x80000000},
    {"mul.rz.f32 %r, 0f7F000000, 4.0;", 0x7F7FFFFF},
    {"fma.rm.f32 %r, 0f3F800001, 0fBF800001, 0.0;", 0xBF800003},
    {"div.rp.f64 %d, 1.0, 3.0;", 0x3FD5555555555556},
    {"sqrt.rm.f32 %r, 2.0;", 0x3FB504F3},
    {"add.sat.f32 %r, 0f7FC00000, 1.0;", 0},
    {"mul.ftz.f32 %r, 0f80800000, 0.5;", 0x80000000},
    {"div.approx.f32 %r, 1.0, 0f7F000000;", 0},
    {"min.f32 %r, 0.0, 0f80000000;", 0x80000000},
    {"max.xorsign.abs.f32 %r, -3.0, 2.0;", 0xC0400000},
    {"copysign.f32 %r, -1.0, 2.0;", 0xC0000000},
    {"fma.rn.relu.f16x2 %r, 0x3C00BC00, 0x40004000, 0;", 0x40000000},
    {"fma.rn.bf16 %h, 0x3F81, 0x3FC0, 0x8001;", 0x3FC1}, /* just below a tie */
    {"neg.f16x2 %r, 0x3C00BC00;", 0xBC003C00},
    {"set.gt.f16x2.f16x2 %r, 0x40000000, 0x3C003C00;", 0x3C000000},
    {"set.ltu.u32.f32 %r, 0f7FC00000, 0.0;", 0xFFFFFFFF},
    {"setp.lt.and.s32 _|%p, 2, 1, 1;", 1},
    {"setp.hi.u32 %p, -1, 1;", 1},
    {"slct.u32.f32 %r, 1, 2, 0f80000000;", 1},
    {"testp.subnormal.f32 %p, 0f00000001;", 1},
    {"cvt.sat.s8.s32 %r, -200;", 0xFFFFFF80},
    {"cvt.s8.u32 %d, 0x80;", (uint64_t)-128},
    {"cvt.rni.s32.f32 %r, 2.5;", 2},
    {"cvt.rmi.u32.f32 %r, -0.5;", 0},
    {"cvt.rzi.s64.f32 %d, 0f7FC00000;", UINT64_C(1) << 63},
    {"cvt.rpi.f64.f64 %d, 1.25;", 0x4000000000000000},
    {"cvt.rn.f32.u64 %r, 0x8000008000000001;", 0x5F000001},
    {"cvt.rz.f32.s32 %r, 0x7FFFFFFF;", 0x4EFFFFFF},
    {"cvt.rz.f16.f32 %h, 1e9;", 0x7BFF},
    {"cvt.rna.tf32.f32 %r, 0f3F801000;", 0x3F802000},
    {"cvt.rn.satfinite.e4m3x2.f32 %h, 1000.0, 0.001953125;", 0x7E01},
    {"cvt.rn.satfinite.e5m2x2.f16x2 %h, 0x7C00BC00;", 0x7BBC},
    {"cvt.rn.f16x2.e4m3x2 %r, 0x7E01;", 0x5F001800},
    {"cvt.pack.sat.u8.s32.b32 %r, 300, -1, 0x1234;", 0x1234FF00},
    {"mov.b64 %d, {1, 2, 3, 4};", 0x0004000300020001},
    {"mov.b32 {_, %h}, 0x12345678;", 0x1234},
    {"mov.u32 %r, (1 << 4 | 3) * -2 + WARP_SZ;", (uint32_t)-6},
    {"st.global.f32 [%at+64], 0f00000001; red.global.add.f32 [%at+64], 0f00000001;"
     "ld.global.b32 %r, [%at+64];",
     0},
    {".shared .f32 s; st.shared.f32 [s], 0f00000001; red.shared.add.f32 [s], 0f00000001;"
     "ld.shared.b32 %r, [s];",
     2},
    {"st.u32 [%at+64], 9; atom.inc.u32 _, [%at+64], 9; ld.u32 %r, [%at+64];", 0},
    {"st.u8 [%at+65], 0xF0; ld.s16 %d, [%at+64];", 0xFFFFFFFFFFFFF000},
};

static void each_gives_what_the_manual_defines(void **state UNUSED) {
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    text_t text = {0};
    text_printf(&text,
                PTX_HEADER ".entry test(.param .u64 p) { .reg .b16 %%h; .reg .b32 %%r;\n"
                           ".reg .b64 %%d, %%at; .reg .pred %%p; ld.param.u64 %%at, [p];\n"
                           "mov.b16 %%h, 0; mov.b32 %%r, 0; mov.b64 %%d, 0; mov.pred %%p, 0;\n%s\n"
                           "st.b64 [%%at], %%d; st.b32 [%%at+8], %%r; st.b16 [%%at+12], %%h;\n"
                           "@%%p st.b32 [%%at+16], 1; }",
                cases[i].code);
    static trial_t trial;
    trial = (trial_t){0};
    if (run_ptx(text.data, &trial) != LOCKSTEP_OK) fail_msg("%s", trial.error.message);
    const uint32_t *words = trial.buffer;
    uint64_t result = (uint64_t)words[1] << 32 | words[0] | words[2] | words[3] | words[4];
    if (result != cases[i].expected) fail_msg("%s gives 0x%" PRIX64, cases[i].code, result);
    text_free(&text);
  }
}

/* ---- Shortcuts against general forms ---- */

enum { THREADS = 512, WORDS_EACH = 8, RESULT_WORD = 6 };

/* Edges of every type, in both halves of a word, among random bits. */
static uint32_t draw(uint64_t *state) {
  static const uint32_t edges[] = {
      0,          1,          2,          15,         16,         31,         32,
      63,         64,         0x7FFF,     0x8000,     0xFFFF,     0x7C00,     0x03FF,
      0x0400,     0x7F80,     0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 0x7F800000, 0xFF800000,
      0x7FC00000, 0x007FFFFF, 0x00800000, 0x3F800000, 0x3F808000, 0x477FF000, 0x33000000,
      0x33000001, 0x387FE000, 0x7F7FFFFF, 0x3C003C00};
  *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return *state >> 63 ? edges[(*state >> 40) % COUNT_OF(edges)] : (uint32_t)(*state >> 24);
}

/* How the instruction's result and operands are written. Each name's letter gives its size. */
static void append_operands(text_t *text, const char *mnemonic, int word_count) {
  const char *type = strrchr(mnemonic, '.') + 1;
  int bits = ptx_bits(ptx_type_named(type, strlen(type)));
  char from = "phhrd"[(bits > 1) + (bits > 8) + (bits > 16) + (bits > 32)], to = from;
  if (starts_with(mnemonic, "setp")) to = 'p';
  if (strstr(mnemonic, "wide")) to = from == 'h' ? 'r' : 'd';
  if (starts_with(mnemonic, "cvt")) {
    to = strstr(mnemonic, "64.") ? 'd' : 'r';
    if (strstr(mnemonic, "16.")) to = 'h';
  }
  text_printf(text, " %%%c0", to);
  word_count -= 1 + (to == 'd');
  for (int i = 1; word_count > 0; i++) {
    char size = from;
    if (i == 2 && starts_with(mnemonic, "sh")) size = 'r';
    if (i == 3 && starts_with(mnemonic, "selp")) size = 'p';
    if (i == 3 && strstr(mnemonic, "wide")) size = to;
    text_printf(text, ", %%%c%d", size, i);
    word_count -= 1 + (size == 'd');
  }
  text_printf(text, to == 'p' ? "; selp.u32 %%r0, 1, 0, %%p0;" : ";");
  if (to != 'd')
    text_printf(text, "cvt.u64.u%d %%d0, %%%c0;", to == 'h' ? 16 : 32, to == 'h' ? 'h' : 'r');
}

static void compare_forms(const char *mnemonic, int word_count) {
  text_t text = {0};
  text_printf(&text,
              PTX_HEADER ".entry test(.param .u64 p) { .reg .b16 %%h<4>; .reg .b32 %%r<4>;\n"
                         ".reg .b64 %%d<4>, %%at; .reg .pred %%p<4>; ld.param.u64 %%at, [p];\n"
                         "mad.wide.u32 %%at, %%tid.x, 32, %%at;\n");
  for (int i = 1; i < 4; i++)
    text_printf(&text,
                "ld.b64 %%d%d, [%%at+%d]; mov.b64 {%%r%d, _}, %%d%d; mov.b32 {%%h%d, _}, %%r%d;"
                "setp.lt.s32 %%p%d, %%r%d, 64;\n",
                i, 8 * (i - 1), i, i, i, i, i, i);
  text_printf(&text, "%s", mnemonic);
  append_operands(&text, mnemonic, word_count);
  text_printf(&text, "\nst.b64 [%%at+24], %%d0; }");

  static trial_t trials[2];
  for (int general = 0; general < 2; general++) {
    trial_t *trial = &trials[general];
    *trial = (trial_t){.threads = THREADS, .options.avoids_shortcuts = general};
    uint64_t state = 1;
    for (int i = 0; i < BUFFER_WORDS; i++) trial->buffer[i] = draw(&state);
    if (run_ptx(text.data, trial) != LOCKSTEP_OK) fail_msg("%s", trial->error.message);
  }
  for (int i = 0; i < BUFFER_WORDS; i += WORDS_EACH) {
    const uint32_t *fast = &trials[0].buffer[i], *general = &trials[1].buffer[i];
    /* Which of two NaNs a double's result takes is left open. */
    bool are_nans =
        string_ends_with(mnemonic, "f64") && (fast[7] & general[7] & 0x7FF80000) == 0x7FF80000;
    if (!are_nans && memcmp(&fast[RESULT_WORD], &general[RESULT_WORD], 8) != 0)
      fail_msg("%s of %X, %X and %X gives %X, not %X", mnemonic, fast[0], fast[2], fast[4],
               fast[RESULT_WORD], general[RESULT_WORD]);
  }
  text_free(&text);
}

static void each_shortcut_gives_the_bits_of_its_general_form(void **state UNUSED) {
  for (const ptx_shortcut_t *shortcut = ptx_shortcuts; shortcut->step; shortcut++) {
    char *mnemonics = string_copy(shortcut->mnemonics), *rest = mnemonics;
    while (rest) compare_forms(strsep(&rest, " "), shortcut->word_count);
    free(mnemonics);
  }
}

/* Tensor cores take another way for factors of extreme size. Here A grows by as much as B shrinks,
 * so every product stays what it was. */
static void far_exponents_give_the_bits_of_near_ones(void **state UNUSED) {
  enum { M = 16, N = 40, K = 32, FRACTION_BITS = 7, BIAS = 127, SPREAD = 16, FAR = 70 };
  const model_product_t product = {
      .m = M, .n = N, .k = K, .a = MODEL_BF16, .b = MODEL_BF16, .c = MODEL_F32};
  uint32_t a[M * K], b[K * N], sums[2][M * N] = {0};
  for (uint32_t is_far = 0; is_far < 2; is_far++) {
    for (uint32_t i = 0; i < M * K + K * N; i++) {
      uint32_t hash = (i * i + 1) * UINT32_C(2654435761) >> 8;
      uint32_t sign_and_fraction = hash & 0x807F;
      uint32_t exponent = BIAS - SPREAD / 2 + (hash >> 16) % SPREAD;
      if (i < M * K)
        a[i] = sign_and_fraction | (exponent + is_far * FAR) << FRACTION_BITS;
      else
        b[i - M * K] = sign_and_fraction | (exponent - is_far * FAR) << FRACTION_BITS;
    }
    model_multiply(&product, a, b, sums[is_far]);
  }
  assert_int_not_equal(sums[0][M * N - 1], 0);
  assert_memory_equal(sums[0], sums[1], sizeof sums[0]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_gives_what_the_manual_defines),
      cmocka_unit_test(each_shortcut_gives_the_bits_of_its_general_form),
      cmocka_unit_test(far_exponents_give_the_bits_of_near_ones),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
