/* erfc a = e^(-a^2) P(t) / (1 + 2a), where t = (a - 4) / (a + 4) and P varies so little that one
 * polynomial serves for all a (Shepherd and Laframboise, 1981). */
#include "lower/math/functions.h"

/* Chebyshev fits, from scripts/fit-error-function: of P up to a = 28, and of erf(a) / a as a
 * function of a^2, up to a = 3.96. There erfc rounds to 0 in f64, and erf to 1 in f32. */
static const exact_t complement_for_f32[] = {
    1.2329951187479689981Q,      -1.39621112611952464696e-1Q, 1.53796358185640401444e-2Q,
    6.80968695716621895436e-2Q,  -1.01038741948375355101e-1Q, 9.37352027578673005078e-2Q,
    -6.63325140985950107992e-2Q, 3.71541080741766793489e-2Q,  -1.61924363286482190107e-2Q,
    5.0701706752549592624e-3Q,   -7.59447251942951967297e-4Q, -2.54196882150480433707e-4Q,
    1.39768116056915908852e-4Q,  1.03411695458611763556e-5Q};
static const exact_t complement_for_f64[] = {
    1.23299511862555250883Q,     -1.39621116840562516471e-1Q, 1.53796521026201116529e-2Q,
    6.80970542546930409002e-2Q,  -1.0103906603632954317e-1Q,  9.37328349983332929331e-2Q,
    -6.63303658115442026891e-2Q, 3.71675155378790816573e-2Q,  -1.61977340670398657889e-2Q,
    5.0319699722256874508e-3Q,   -7.57773214797171853005e-4Q, -1.99256642910655651229e-4Q,
    1.50621312176245119315e-4Q,  -2.43995054585255443326e-5Q, -1.12209025043406014061e-5Q,
    5.71076947321691302941e-6Q,  2.91644556293914150296e-7Q,  -8.27759191353794477486e-7Q,
    7.70349588110278138411e-8Q,  1.13280483042745490614e-7Q,  -1.91062944877791771452e-8Q,
    -1.66087946718285291546e-8Q, 1.6868082625932292991e-9Q,   2.10310958175703369142e-9Q,
    2.91116599553274454953e-10Q};
static const exact_t slope_for_f32[] = {
    1.12837916625036155369Q,      -3.76126354050875067722e-1Q,  1.1283767455715456838e-1Q,
    -2.6865501829650840924e-2Q,   5.22299626243514434925e-3Q,   -8.53949227756679002432e-4Q,
    1.20021612295598774944e-4Q,   -1.4699329973616294392e-5Q,   1.57535877733290822221e-6Q,
    -1.46868535900534076061e-7Q,  1.17280931869869878877e-8Q,   -7.83907225842539811787e-10Q,
    4.26061883276669392925e-11Q,  -1.81778092315863999432e-12Q, 5.81582268488620842665e-14Q,
    -1.30457452501028278814e-15Q, 1.82199633299676743162e-17Q,  -1.18863503226939035583e-19Q};

static exact_t complement_coefficient_for_f32(int n) { return complement_for_f32[n]; }
static exact_t complement_coefficient_for_f64(int n) { return complement_for_f64[n]; }
static exact_t slope_coefficient_for_f32(int n) { return slope_for_f32[n]; }

static exact_t taylor_coefficient(int n) {
  const exact_t two_over_root_pi = 1.12837916709551257389615890312154517Q;
  return (n % 2 ? -1 : 1) * two_over_root_pi / (math_factorial(n) * (2 * n + 1));
}

static MlirValue complement(const math_t *m, MlirValue magnitude_of_x) {
  wide_t a = wide(at_most(m, magnitude_of_x, m->pairs ? 28 : 11));
  wide_t four = wide_number(m, 4);
  wide_t t = wide_over(m, wide_minus(m, a, four), wide_plus(m, a, four));
  wide_t p =
      m->pairs
          ? wide_polynomial(m, t, COUNT_OF(complement_for_f64), 9, complement_coefficient_for_f64)
          : wide_series(m, t, COUNT_OF(complement_for_f32), complement_coefficient_for_f32);
  wide_t factor = wide_over(m, p, wide_fused(m, a, wide_number(m, 2), wide_number(m, 1)));
  return math_times_exp(m, factor, wide_times(m, wide_negated(m, a), a));
}

MlirValue math_erfc(const math_t *m, MlirValue x) {
  MlirValue tail = complement(m, magnitude(m, x));
  return choose(m, is_below(m, x, 0), minus(m, number(m, 2), tail), tail);
}

static MlirValue erf_for_f32(const math_t *m, MlirValue a) {
  a = at_most(m, a, 3.96);
  wide_t square = wide(times(m, a, a));
  return times(m, a,
               wide_series(m, square, COUNT_OF(slope_for_f32), slope_coefficient_for_f32).high);
}

static MlirValue erf_for_f64(const math_t *m, MlirValue a) {
  wide_t slope = wide_series(m, wide_times(m, wide(a), wide(a)), 20, taylor_coefficient);
  /* This rounds once even if the result is subnormal. */
  MlirValue near_zero = fused(m, a, slope.high, times(m, a, slope.low));
  return choose(m, is_below(m, a, 1), near_zero, minus(m, number(m, 1), complement(m, a)));
}

MlirValue math_erf(const math_t *m, MlirValue x) {
  return signed_like(m, (m->pairs ? erf_for_f64 : erf_for_f32)(m, magnitude(m, x)), x);
}
