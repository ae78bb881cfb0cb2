/* Reduces a huge angle exactly, after Payne and Hanek (1983).
 *
 * x is an integer times a power of two. In x / pi, the leading digits of 1 / pi then give whole
 * turns, which change nothing, and the far ones are too small to matter. So a window of 256 digits
 * does, wherever x puts it. */
#include "jit/runtime.h"

#include <math.h>

enum { WINDOW_WORDS = 4 };

/* The binary digits of 1 / pi, after the point. */
static const uint64_t inverse_pi[] = {
    0x517CC1B727220A94, 0xFE13ABE8FA9A6EE0, 0x6DB14ACC9E21C820, 0xFF28B1D5EF5DE2B0,
    0xDB92371D2126E970, 0x0324977504E8C90E, 0x7F0EF58E5894D39F, 0x74411AFA975DA242,
    0x74CE38135A2FBF20, 0x9CC8EB1CC1A99CFA, 0x4E422FC5DEFC941D, 0x8FFC4BFFEF02CC07,
    0xF79788C5AD05368F, 0xB69B3F6793E584DB, 0xA7A31FB34F2FF516, 0xBA93DD63F5F2F8BD,
    0x9E839CFBC5294975, 0x35FDAFD88FC6AE84, 0x2B0198237E3DB5D5, 0xF867DE104D7A1B0E};

static uint64_t word_at(int index) { return index < 0 ? 0 : inverse_pi[index]; }

/* The 64 digits from that of 2^-(position + 1) on. */
static uint64_t digits_at(int position) {
  int index = position >> 6, shift = position & 63;
  unsigned __int128 both = (unsigned __int128)word_at(index) << 64 | word_at(index + 1);
  return (uint64_t)(both << shift >> 64);
}

double huge_angle_reduce(double x, int64_t quarters, int64_t part) {
  if (!isfinite(x)) return NAN;
  int exponent = 0;
  uint64_t integer = (uint64_t)ldexp(frexp(fabs(x), &exponent), 53);
  /* The fraction of a whole turn, highest word first. */
  uint64_t turn[WINDOW_WORDS];
  unsigned __int128 sum = 0;
  for (int i = WINDOW_WORDS - 1; i >= 0; i--) {
    sum = (sum >> 64) + (unsigned __int128)integer * digits_at(exponent - 54 + 64 * i);
    turn[i] = (uint64_t)sum;
  }
  turn[0] += (uint64_t)quarters << 62;
  /* Without its first bit, and read with a sign, that is the distance to the nearest half turn. */
  bool is_odd = (turn[0] + (1ULL << 62)) >> 63;
  __float128 half_turns = (__float128)(int64_t)(turn[0] << 1) / 2;
  half_turns = (half_turns + (turn[1] + turn[2] * 0x1p-64Q) * 0x1p-64Q) * 0x1p-63Q;
  __float128 reduced = half_turns * 3.14159265358979323846264338327950288Q;
  if (is_odd != (x < 0 && !quarters)) reduced = -reduced;
  return part ? (double)(reduced - (double)reduced) : (double)reduced;
}
