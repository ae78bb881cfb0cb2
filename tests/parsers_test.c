/* Each sample in fuzz/seeds is accepted, and seeded changes to it are accepted or refused in good
 * order. scripts/fuzz does the same with libFuzzer. */
#include "calls/random.h"
#include "fuzz/parsers.h"
#include "support/testing.h"

static void survives_changes(void **state) {
  text_t seed = {0};
  assert_true(text_read_file(&seed, *state));
  at_test_end(seed.data, free);
  assert_true(parse_anything((uint8_t *)seed.data, seed.size));
  random_t random = {seed.size};
  int refused = 0;
  for (int round = 0; round < 3000; round++) {
    size_t size =
        round % 4 ? seed.size : (size_t)random_between(&random, 2, (int64_t)seed.size - 1);
    uint8_t *changed = memcpy(NEW_ARRAY(uint8_t, size), seed.data, size);
    for (int64_t left = random_between(&random, 0, 2); left >= 0; left--)
      changed[random_between(&random, 1, (int64_t)size - 1)] =
          (uint8_t)(round % 2 ? random_bits(&random)
                              : (uint8_t)seed.data[random_bits(&random) % seed.size]);
    bool accepted = parse_anything(changed, size),
         same = size == seed.size && !memcmp(changed, seed.data, size);
    if (*changed % PARSERS == CACHE_ENTRY) assert_int_equal(accepted, same);
    refused += !accepted;
    free(changed);
  }
  assert_true(refused > 0);
}

int main(int argc, char **argv) {
  test_list_t tests = {0};
  add_file_tests(&tests, "share/seeds/*", survives_changes);
  return run_file_tests(argc, argv, &tests);
}
