/* The functions that PTX may call and not define: printf, assert, and libdevice's mathematics, for
 * which the host's stands in. */
#include "frontends/ptx/compile/decoder.h"

#include <math.h>
#include <stdio.h>

static uint64_t argument(const ptx_warp_t *w, const ptx_call_t *call, uint32_t lane, uint32_t i) {
  uint64_t bits = 0;
  memcpy(&bits, ptx_call_slot(w, call, lane, call->arguments + i),
         (size_t)call->callee->parameters.items[i]->bytes);
  return bits;
}

static bool *written_flags(const ptx_warp_t *w, uint32_t lane, const char *slot) {
  return w->stacks[lane].written + (slot - w->stacks[lane].memory);
}

/* The result is defined if all the arguments are. */
static void give_result(ptx_warp_t *w, const ptx_call_t *call, uint32_t lane, uint64_t bits) {
  if (!call->result_count) return;
  bool is_defined = true;
  for (uint32_t i = 0; i < call->argument_count; i++)
    is_defined &= *written_flags(w, lane, ptx_call_slot(w, call, lane, call->arguments + i));
  char *slot = ptx_call_slot(w, call, lane, call->results);
  size_t bytes = (size_t)call->callee->results.items[0]->bytes;
  memcpy(slot, &bits, bytes);
  memset(written_flags(w, lane, slot), is_defined, bytes);
}

/* ---- printf and assert ---- */

typedef struct {
  const ptx_warp_t *w;
  uint32_t lane;
  uint64_t next; /* the arguments lie one after the other, each aligned to its size */
} reader_t;

static bool next_argument(void *user, int bytes, uint64_t *out_bits) {
  reader_t *reader = user;
  uint64_t address = (reader->next + (uint64_t)bytes - 1) & -(uint64_t)bytes;
  reader->next = address + (uint64_t)bytes;
  *out_bits = 0;
  return ptx_peek(reader->w, reader->lane, address, out_bits, (size_t)bytes);
}

static bool read_string(void *user, uint64_t address, text_t *out) {
  const reader_t *reader = user;
  return ptx_peek_string(reader->w, reader->lane, address, out);
}

/* (format, arguments) */
static PTX_STEP(step_print) {
  FOR_EACH_LANE (lane, lanes) {
    reader_t reader = {w, lane, argument(w, &in->call, lane, 1)};
    text_t format = {0};
    if (read_string(&reader, argument(w, &in->call, lane, 0), &format))
      model_print(ptx_thread(w, lane), text_string(&format), next_argument, read_string, &reader);
    else
      ptx_stop(w, in, lane, LOCKSTEP_FAULT_OUT_OF_BOUNDS,
               "gives printf a format that is no string");
    give_result(w, &in->call, lane, 0);
    text_free(&format);
  }
}

/* (message, file, line, function, size of a character) */
static void print_assertion(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lane) {
  enum { MESSAGE, FILE_NAME, LINE, FUNCTION };
  text_t message = {0}, file = {0}, function = {0};
  ptx_peek_string(w, lane, argument(w, &in->call, lane, MESSAGE), &message);
  ptx_peek_string(w, lane, argument(w, &in->call, lane, FILE_NAME), &file);
  ptx_peek_string(w, lane, argument(w, &in->call, lane, FUNCTION), &function);
  model_print_assertion(ptx_thread(w, lane),
                        &(model_assertion_t){.message = text_string(&message),
                                             .file = text_string(&file),
                                             .function = text_string(&function),
                                             .line = (int)argument(w, &in->call, lane, LINE)});
  text_free(&message);
  text_free(&file);
  text_free(&function);
}

static PTX_STEP(step_fail_assertion) {
  uint32_t lane = (uint32_t)__builtin_ctz(lanes);
  text_t message = {0};
  ptx_peek_string(w, lane, argument(w, &in->call, lane, 0), &message);
  bool is_bounds = starts_with(text_string(&message), "index out of bounds");
  FOR_EACH_LANE (failing, is_bounds ? 0 : lanes) print_assertion(w, in, failing);
  model_report(ptx_thread(w, lane), in->site,
               is_bounds ? LOCKSTEP_FAULT_OUT_OF_BOUNDS : LOCKSTEP_FAULT_ASSERT,
               "fails an assertion: %s", text_string(&message));
  text_free(&message);
  model_abandon(w->model);
}

/* ---- Mathematics, on doubles ---- */

static double reciprocal_root(double x) { return 1 / sqrt(x); }
static double reciprocal_cube_root(double x) { return 1 / cbrt(x); }
static double quotient(double x, double y) { return x / y; }
static double is_nan(double x) { return isnan(x) != 0; }
static double is_infinite(double x) { return isinf(x) != 0; }
static double is_finite(double x) { return isfinite(x) != 0; }
static double is_negative(double x) { return signbit(x) != 0; }

/* A signature has a letter for the result and for each argument: `x` is a float of the function's
 * precision, and `i` an integer. */
static const struct {
  const char *names, *signature;
  double (*unary)(double), (*binary)(double, double), (*ternary)(double, double, double);
} functions[] = {
#define UNARY(names, function) {names, "xx", function, NULL, NULL}
#define BINARY(names, function) {names, "xxx", NULL, function, NULL}
    UNARY("acos", acos),
    UNARY("acosh", acosh),
    UNARY("asin", asin),
    UNARY("asinh", asinh),
    UNARY("atan", atan),
    UNARY("atanh", atanh),
    UNARY("cbrt", cbrt),
    UNARY("ceil", ceil),
    UNARY("cos fast_cos", cos),
    UNARY("cosh", cosh),
    UNARY("erf", erf),
    UNARY("erfc", erfc),
    UNARY("exp fast_exp", exp),
    UNARY("exp10 fast_exp10", exp10),
    UNARY("exp2", exp2),
    UNARY("expm1", expm1),
    UNARY("fabs", fabs),
    UNARY("floor", floor),
    UNARY("lgamma", lgamma),
    UNARY("log fast_log", log),
    UNARY("log10 fast_log10", log10),
    UNARY("log1p", log1p),
    UNARY("log2 fast_log2", log2),
    UNARY("rcbrt", reciprocal_cube_root),
    UNARY("rint nearbyint", rint),
    UNARY("round", round),
    UNARY("rsqrt", reciprocal_root),
    UNARY("sin fast_sin", sin),
    UNARY("sinh", sinh),
    UNARY("sqrt", sqrt),
    UNARY("tan fast_tan", tan),
    UNARY("tanh fast_tanh", tanh),
    UNARY("tgamma", tgamma),
    UNARY("trunc", trunc),
    BINARY("atan2", atan2),
    BINARY("copysign", copysign),
    BINARY("fast_fdivide", quotient),
    BINARY("fdim", fdim),
    BINARY("fmax", fmax),
    BINARY("fmin", fmin),
    BINARY("fmod", fmod),
    BINARY("hypot", hypot),
    BINARY("pow fast_pow", pow),
    BINARY("remainder", remainder),
    {"powi", "xxi", NULL, pow, NULL},
    {"fma", "xxxx", NULL, NULL, fma},
    {"abs", "ii", fabs, NULL, NULL},
    {"isnan isnand", "ix", is_nan, NULL, NULL},
    {"isinf isinfd", "ix", is_infinite, NULL, NULL},
    {"finite isfinited", "ix", is_finite, NULL, NULL},
    {"signbit signbitd", "ix", is_negative, NULL, NULL},
};

/* `choice` is the function, and `type` its precision. */
static PTX_STEP(step_mathematics) {
  __typeof__(*functions) *function = &functions[in->choice];
  if (!w->has_noted_library)
    model_note(
        w->model->cluster->grid,
        "libdevice was not linked into the PTX, so its functions were the host's, whose last "
        "bits may differ");
  w->has_noted_library = true;
  FOR_EACH_LANE (lane, lanes) {
    double x[3] = {0}, result = 0;
    for (uint32_t i = 0; i < in->call.argument_count; i++) {
      uint64_t bits = argument(w, &in->call, lane, i);
      x[i] = function->signature[i + 1] == 'i' ? (int32_t)bits : ptx_to_double(bits, in->type);
    }
    if (function->unary)
      result = function->unary(x[0]);
    else if (function->binary)
      result = function->binary(x[0], x[1]);
    else if (in->type == PTX_F32)
      result = fmaf((float)x[0], (float)x[1], (float)x[2]); /* which must round only once */
    else
      result = function->ternary(x[0], x[1], x[2]);
    give_result(w, &in->call, lane,
                *function->signature == 'i'
                    ? (uint32_t)(int64_t)result
                    : ptx_from_double(result, in->type, PTX_NEAREST, false));
  }
}

/* (x, where its sine goes, where its cosine goes). Both are the caller's local variables. */
static PTX_STEP(step_sine_and_cosine) {
  FOR_EACH_LANE (lane, lanes) {
    double x = ptx_to_double(argument(w, &in->call, lane, 0), in->type);
    double results[] = {sin(x), cos(x)};
    for (uint32_t i = 0; i < 2; i++) {
      uint64_t bits = ptx_from_double(results[i], in->type, PTX_NEAREST, false);
      uint64_t address = argument(w, &in->call, lane, 1 + i);
      char *target = ptx_find_local(w, in, lane, address, ptx_bytes(in->type));
      if (!target) continue;
      memcpy(target, &bits, (size_t)ptx_bytes(in->type));
      memset(written_flags(w, lane, target), true, (size_t)ptx_bytes(in->type));
    }
  }
}

/* ---- Decoding ---- */

/* `p` is a pointer, and `-` no result. */
static bool has_signature(const ptx_function_t *callee, const char *signature, ptx_type_t type) {
  if (callee->parameters.count != strlen(signature) - 1 ||
      callee->results.count != (*signature != '-'))
    return false;
  for (size_t i = *signature == '-'; signature[i]; i++) {
    int64_t bytes = i ? callee->parameters.items[i - 1]->bytes : callee->results.items[0]->bytes;
    int64_t expected = signature[i] == 'i' ? 4 : 8;
    if (bytes != (signature[i] == 'x' ? ptx_bytes(type) : expected)) return false;
  }
  return true;
}

static bool find_mathematics(ptx_instruction_t *in, const char *name, ptx_type_t type) {
  in->type = type;
  in->step = step_sine_and_cosine;
  if (string_is_one_of(name, "sincos fast_sincos"))
    return has_signature(in->call.callee, "-xpp", type);
  in->step = step_mathematics;
  for (in->choice = 0; in->choice < (int)COUNT_OF(functions); in->choice++)
    if (string_is_one_of(name, functions[in->choice].names) &&
        has_signature(in->call.callee, functions[in->choice].signature, type))
      return true;
  return false;
}

bool ptx_decode_library_call(ptx_decoder_t *d, const ptx_function_t *callee) {
  static const char prefix[] = "__nv_";
  const char *name = callee->entry.name;
  if (same_string(name, "vprintf")) {
    d->in.step = step_print;
    d->kernel->model.orders_blocks = true;
    return has_signature(callee, "ipp", PTX_NO_TYPE);
  }
  if (same_string(name, "__assertfail")) {
    d->in.step = step_fail_assertion;
    return has_signature(callee, "-ppipp", PTX_NO_TYPE);
  }
  if (!starts_with(name, prefix)) return false;
  d->in.control = PTX_PLAIN;
  char stem[64] = {0};
  snprintf(stem, sizeof stem, "%s", name + strlen(prefix));
  if (find_mathematics(&d->in, stem, PTX_F64)) return true;
  if (!string_ends_with(stem, "f")) return false;
  stem[strlen(stem) - 1] = '\0';
  return find_mathematics(&d->in, stem, PTX_F32);
}
