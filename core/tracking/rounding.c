/* A perturbed run shows what other roundings would have made of a result, as in Monte Carlo
 * arithmetic (Parker, 1997). Unlike there, the noise is a function of the seed and the operands.
 * So equal values stay equal, as they do on any machine, and threads cannot change the outcome. */
#include "tracking/rounding.h"

#include "jit/runtime.h"

/* SplitMix64's finaliser. */
static uint64_t mix(uint64_t z) {
  z = (z ^ z >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  z = (z ^ z >> 27) * UINT64_C(0x94D049BB133111EB);
  return z ^ z >> 31;
}

static double fraction_of(uint64_t bits) { return (double)(bits >> 11) * 0x1p-53; }

double rounding_noise(const tracked_format_t *format, double key, double other_key) {
  if (!is_perturbed(format)) return 0;
  uint64_t bits = mix(mix(mix(format->run.seed + 1) ^ double_bits(key)) + double_bits(other_key));
  return format->run.gain * (2 * fraction_of(bits) - 1);
}

/* Close values get close errors here, as in a real rounding, which matters to a test for bias. */
double rounding_grid_noise(const tracked_format_t *format, double value, double unit) {
  if (!is_perturbed(format) || !isnormal(value)) return 0;
  if (unit < DBL_EPSILON)
    return unit * value * rounding_noise(format, value, 0); /* f64 has no finer grid */
  double shift = 1 + fraction_of(mix(format->run.seed + 1)), shifted = value * shift;
  double step = max_f64(2 * unit * two_to_the(ilogb(shifted)), format->smallest);
  return format->run.gain * (nearbyint(shifted / step) * step - shifted) / shift;
}

void tracked_note_jump(void) {
  atomic_store_explicit(&runtime_call()->may_jump, true, memory_order_relaxed);
}

/* Terms of both signs that overflow in some order may give anything. */
static tracked_t overflow_in_perturbed_run(tracked_t x, const tracked_format_t *format) {
  if (x.magnitude <= format->largest || !isfinite(x.value)) return x;
  /* A fused kernel never stores the value that overflows. Every other run stands for such a one. */
  if (format->is_rewritten && format->run.seed % 2) return x;
  bool has_both_signs = x.magnitude - fabs(x.value) > format->largest / 2;
  return single(has_both_signs ? NAN : copysign(INFINITY, x.value), INFINITY);
}

/* A value that is sure to overflow is infinite on every backend. One that may is unknown. */
tracked_t tracked_near_overflow(tracked_t x, const tracked_format_t *format) {
  if (is_perturbed(format)) return overflow_in_perturbed_run(x, format);
  if (!isfinite(x.value)) return single(x.value, isinf(x.error) ? INFINITY : 0);
  if (!format->is_rewritten && fabs(x.value) - x.error > format->largest * (1 + format->unit))
    return single(copysign(INFINITY, x.value), 0);
  if (2 * x.magnitude > format->largest) tracked_note_jump();
  return single(x.value, INFINITY);
}
