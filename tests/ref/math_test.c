/* The math library against the C library's long double functions, which have 11 digits more than
 * f64. LOCKSTEP_MATH_ROUNDS=N tries N times the arguments, and prints the largest errors. */
#include "support/testing.h"

#include "calls/random.h"
#include "support/floats.h"

#include <float.h>
#include <math.h>

enum { SAMPLES = 1 << 13 };

#define UNARY(name) {#name, name##l, NULL}
static const struct {
  const char *op;
  long double (*unary)(long double), (*binary)(long double, long double);
} functions[] = {UNARY(acos),
                 UNARY(acosh),
                 UNARY(asin),
                 UNARY(asinh),
                 UNARY(atan),
                 UNARY(atanh),
                 UNARY(cbrt),
                 UNARY(cos),
                 UNARY(cosh),
                 UNARY(erf),
                 UNARY(erfc),
                 UNARY(exp),
                 UNARY(exp2),
                 UNARY(expm1),
                 UNARY(log),
                 UNARY(log10),
                 UNARY(log1p),
                 UNARY(log2),
                 UNARY(sin),
                 UNARY(sinh),
                 UNARY(tan),
                 UNARY(tanh),
                 {"atan2", NULL, atan2l},
                 {"powf", NULL, powl}};
enum { FUNCTIONS = COUNT_OF(functions) };

/* As docs/numerics.md states them. */
static double allowed_ulps(const char *op, DLDataType dtype) {
  return dtype.bits == 32 && !same_string(op, "exp") ? 0.6 : 1;
}

/* One function with a result for each op. */
static const lockstep_entry_t *all_functions(DLDataType dtype) {
  const char *body = "", *results = "", *types = "";
  for (size_t i = 0; i < FUNCTIONS; i++) {
    body = format("%s%%%zu = math.%s %%x%s : !t\n", body, i, functions[i].op,
                  functions[i].binary ? ", %y" : "");
    results = format("%s%s%%%zu", results, i ? ", " : "", i);
    types = format("%s%s!t", types, i ? ", " : "");
  }
  return entry_of(format("!t = tensor<%dxf%d>\nfunc.func @f(%%x: !t, %%y: !t) -> (%s) {\n%s"
                         "return %s : %s\n}",
                         SAMPLES, dtype.bits, types, body, results, types));
}

static double draw(random_t *random, DLDataType dtype) {
  uint64_t bits = random_bits(random);
  double unit = 2 * random_fraction(random) - 1;
  switch (random_between(random, 0, 7)) {
  case 0:
  case 1: return dtype.bits == 32 ? float_from_bits((uint32_t)bits) : double_from_bits(bits);
  case 2: return unit;
  case 3: return ldexp(unit, (int)random_between(random, 1, 11));
  case 4: return ldexp(unit, (int)random_between(random, -60, 30));
  case 5: return copysign(1, unit) + ldexp(unit, -(int)(bits % 54)) * (bits >> 63 ? 1 : -1);
  case 6: return M_PI_2 * round(ldexp(unit, (int)random_between(random, 1, 26)));
  default: return round(30 * unit);
  }
}

static void draw_arguments(random_t *random, DLTensor *arguments) {
  /* The last is the f64 that comes nearest to a multiple of pi/2. */
  static const double edges[] = {0,
                                 0.5,
                                 1,
                                 2,
                                 3,
                                 10,
                                 1000,
                                 INFINITY,
                                 NAN,
                                 FLT_TRUE_MIN,
                                 FLT_MIN,
                                 FLT_MAX,
                                 DBL_TRUE_MIN,
                                 DBL_MIN,
                                 DBL_MAX,
                                 88.7228,
                                 103.97,
                                 709.78,
                                 710.47,
                                 745.13,
                                 0x1p22,
                                 0x1.6ac5b262ca1ffp+849};
  const int64_t signed_edges = 2 * COUNT_OF(edges);
  for (int64_t i = 0; i < SAMPLES; i++)
    for (int side = 0; side < 2; side++) {
      int64_t edge = side ? i / signed_edges : i % signed_edges;
      array_set_float(&arguments[side], i,
                      i < signed_edges * signed_edges ? edges[edge / 2] * (edge % 2 ? -1 : 1)
                                                      : draw(random, arguments[side].dtype));
    }
}

/* In units in the last place. A wrong NaN, infinity or sign is infinitely far. */
static double distance(double got, long double exact, DLDataType dtype) {
  bool is_f32 = dtype.bits == 32;
  double nearest = is_f32 ? (float)exact : (double)exact;
  if (!isfinite(got) || !isfinite(nearest) || exact == 0 || !signbit(got) != !signbit(nearest))
    return same_float(got, nearest) ? 0 : INFINITY;
  int exponent = (int)max_i64(ilogbl(exact) + 1, is_f32 ? FLT_MIN_EXP : DBL_MIN_EXP);
  return (double)ldexpl(fabsl(got - exact), (is_f32 ? FLT_MANT_DIG : DBL_MANT_DIG) - exponent);
}

static void allocate(DLTensor *arrays, size_t count, DLDataType dtype) {
  for (size_t i = 0; i < count; i++) arrays[i] = array_of(dtype, format("%d", SAMPLES), NULL);
}

static void assert_accurate(DLDataType dtype) {
  const char *rounds = getenv("LOCKSTEP_MATH_ROUNDS");
  lockstep_executable_t *tuned = compile_with(all_functions(dtype), backend, 3);
  DLTensor in[2], out[FUNCTIONS];
  allocate(in, 2, dtype);
  allocate(out, FUNCTIONS, dtype);
  struct {
    double ulps, x, y;
  } worst[FUNCTIONS] = {0};
  random_t random = {0};
  for (long round = rounds ? strtol(rounds, NULL, 10) : 2; round > 0; round--) {
    draw_arguments(&random, in);
    assert_ok(call_into(tuned, in, 2, out, FUNCTIONS));
    for (size_t f = 0; f < FUNCTIONS; f++)
      for (int i = 0; i < SAMPLES; i++) {
        double x = get_float(&in[0], i), y = get_float(&in[1], i);
        long double exact = functions[f].unary ? functions[f].unary(x) : functions[f].binary(x, y);
        double ulps = distance(get_float(&out[f], i), exact, dtype);
        if (ulps > worst[f].ulps) worst[f] = (__typeof__(*worst)){ulps, x, y};
      }
  }
  bool are_within = true;
  for (size_t f = 0; f < FUNCTIONS; f++) {
    bool is_within = worst[f].ulps <= allowed_ulps(functions[f].op, dtype);
    if (rounds || !is_within)
      print_message("f%d %-6s %.3f ulp at %a, %a\n", dtype.bits, functions[f].op, worst[f].ulps,
                    worst[f].x, worst[f].y);
    are_within &= is_within;
  }
  assert_true(are_within);
}

static void errors_are_within_their_bounds(void **state UNUSED) {
  assert_accurate(F32);
  assert_accurate(F64);
}

/* Level 0 has scalars, and plain x86-64 has no instruction for an FMA. */
static void assert_same_everywhere(DLDataType dtype) {
  const lockstep_entry_t *entry = all_functions(dtype);
  DLTensor in[2], vectors[FUNCTIONS], scalars[FUNCTIONS];
  allocate(in, 2, dtype);
  draw_arguments(&(random_t){1}, in);
  assert_ok(call(compile_with(entry, backend, 3), in, 2, vectors, FUNCTIONS));
  setenv("LOCKSTEP_CPU", "x86-64", true);
  lockstep_executable_t *plain = compile_with(entry, backend, 0);
  unsetenv("LOCKSTEP_CPU");
  assert_ok(call(plain, in, 2, scalars, FUNCTIONS));
  for (size_t f = 0; f < FUNCTIONS; f++)
    if (!array_same_bits(&vectors[f], &scalars[f])) fail_msg("%s differs", functions[f].op);
}

static void bits_depend_on_neither_lanes_nor_processor(void **state UNUSED) {
  assert_same_everywhere(F32);
  assert_same_everywhere(F64);
}

static void exact_results_are_exact(void **state UNUSED) {
  const char *source = "!t = tensor<3xf%d>\nfunc.func @f(%%x: !t, %%y: !t) -> !t {\n"
                       "  %%r = math.%s : !t\n  return %%r : !t\n}";
  static const struct {
    const char *op;
    double x[3], y[3], results[3];
  } cases[] = {{"log2 %x", {8, 0x1p-140, 1}, {0}, {3, -140, 0}},
               {"log10 %x", {10, 1000, 1e10}, {0}, {1, 3, 10}},
               {"exp2 %x", {10, -149, 0}, {0}, {1024, 0x1p-149, 1}},
               {"cbrt %x", {27, -0.125, 1e6}, {0}, {3, -0.5, 100}},
               {"powf %x, %y", {-3, 49, 10}, {3, 0.5, 7}, {-27, 7, 1e7}}};
  for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
    DLDataType dtype = i % 2 ? F64 : F32;
    DLTensor in[] = {array_of(dtype, "3", cases[i / 2].x), array_of(dtype, "3", cases[i / 2].y)},
             out;
    assert_ok(call(compile(format(source, dtype.bits, cases[i / 2].op)), in, 2, &out, 1));
    check_values(out, "3", cases[i / 2].results, 3, __FILE__, __LINE__);
  }
}

RUN_TESTS(TEST(errors_are_within_their_bounds), TEST(bits_depend_on_neither_lanes_nor_processor),
          TEST(exact_results_are_exact))
