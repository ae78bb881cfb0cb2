/* SplitMix64, and draws that use no libm: a seed gives the same inputs on every machine. */
#ifndef LOCKSTEP_CALLS_RANDOM_H
#define LOCKSTEP_CALLS_RANDOM_H

#include <stdint.h>

typedef struct {
  uint64_t state;
} random_t;

static inline uint64_t random_bits(random_t *random) {
  uint64_t z = random->state += UINT64_C(0x9E3779B97F4A7C15);
  z = (z ^ z >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  z = (z ^ z >> 27) * UINT64_C(0x94D049BB133111EB);
  return z ^ z >> 31;
}

/* An independent stream for each `branch`. */
static inline random_t random_split(random_t random, uint64_t branch) {
  random.state = random_bits(&random) ^ branch;
  return (random_t){random_bits(&random)};
}

static inline int64_t random_between(random_t *random, int64_t low, int64_t high) {
  uint64_t bits = random_bits(random), choices = (uint64_t)(high - low + 1);
  return choices ? low + (int64_t)(bits % choices) : low;
}

static inline double random_fraction(random_t *random) {
  return (double)(random_bits(random) >> 11) * 0x1p-53;
}

/* Close to a standard normal: the sum of three uniform draws, which ends at 3. */
static inline double random_bell(random_t *random) {
  double sum = 0;
  for (int i = 0; i < 3; i++) sum += random_fraction(random);
  return 2 * sum - 3;
}

#endif
