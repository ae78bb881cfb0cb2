/* What may be shared between threads: nothing of a context, but its buffers may go to any thread.
 * `scripts/test --threads` runs this under ThreadSanitizer. */
#include "support/testing.h"

#include <pthread.h>

enum { THREADS = 3, ROUNDS = 4, SIZE = 1 << 18 };

typedef struct {
  const char *backend;
  DLManagedTensor *results[ROUNDS];
  lockstep_error_t error;
  bool failed;
} user_t;

static void *compile_and_call(void *argument) {
  static const char source[] =
      "func.func @f(%x: tensor<?xi32>) -> tensor<?xi32> {\n"
      "  %y = arith.addi %x, %x : tensor<?xi32>\n  return %y : tensor<?xi32>\n}";
  user_t *user = argument;
  lockstep_context_t *own = NULL;
  lockstep_module_t *module = NULL;
  const lockstep_entry_t *entry = NULL;
  lockstep_backend_t *target = NULL;
  lockstep_executable_t *executable = NULL;
  DLManagedTensor *x = NULL;
  user->failed = lockstep_context_create(&own, &user->error) ||
                 lockstep_module_create(own, source, strlen(source), NULL, &module, &user->error) ||
                 lockstep_module_find_entry(module, NULL, &entry, &user->error) ||
                 lockstep_backend_find(own, user->backend, &target, &user->error) ||
                 lockstep_compile(entry, target, NULL, &executable, &user->error) ||
                 lockstep_buffer_create(target, I32, 1, &(int64_t){SIZE}, &x, &user->error);
  for (int round = 0; !user->failed && round < ROUNDS; round++) {
    for (int64_t i = 0; i < SIZE; i++) ((int32_t *)x->dl_tensor.data)[i] = round;
    lockstep_call_t call = {sizeof call, &x->dl_tensor, 1, &user->results[round],
                            .result_count = 1};
    user->failed = lockstep_call(executable, &call, &user->error);
  }
  lockstep_buffer_destroy(x);
  lockstep_executable_destroy(executable);
  lockstep_module_destroy(module);
  lockstep_context_destroy(own);
  return NULL;
}

static void *destroy_result(void *result) {
  lockstep_buffer_destroy(result);
  return NULL;
}

static void contexts_work_at_once(void **state UNUSED) {
  user_t users[THREADS] = {{.backend = "ref"}, {.backend = "ref"}, {.backend = "sim"}};
  pthread_t threads[THREADS * ROUNDS];
  setenv("LOCKSTEP_CACHE_DIR", temporary_path("cache"), true);
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, compile_and_call, &users[i]);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < THREADS * ROUNDS; i++) {
    const user_t *user = &users[i / ROUNDS];
    if (user->failed) fail_msg("%s", user->error.message);
    assert_int_equal(array_get_integer(&user->results[i % ROUNDS]->dl_tensor, SIZE - 1),
                     2 * (i % ROUNDS));
    pthread_create(&threads[i], NULL, destroy_result, user->results[i % ROUNDS]);
  }
  for (int i = 0; i < THREADS * ROUNDS; i++) pthread_join(threads[i], NULL);
}

RUN_TESTS(TEST(contexts_work_at_once))
