/* What the tests share. All that is made here lives until the end of the test. */
#ifndef LOCKSTEP_TESTS_TESTING_H
#define LOCKSTEP_TESTS_TESTING_H

#include "calls/inputs.h"
#include "calls/npy.h"

#include <setjmp.h>
#include <stdarg.h>

#include "output/output.h"
#include <cmocka.h>

enum { EXIT_SKIPPED = 77 };

extern lockstep_context_t *context;
extern lockstep_backend_t *backend; /* the one that the executable was started with; else ref */
extern lockstep_error_t error;

/* The exit status for main. EXIT_SKIPPED if the backend that argv names is not available. */
int run_group(int argc, char **argv, const struct CMUnitTest *tests, size_t count);
int set_up(void **state);
int tear_down(void **state);
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
#define RUN_TESTS(...)                                                                             \
  int main(int argc, char **argv) {                                                                \
    const struct CMUnitTest tests[] = {__VA_ARGS__};                                               \
    return run_group(argc, argv, tests, COUNT_OF(tests));                                          \
  }
#define UNUSED __attribute__((unused))

/* Runs `test` once for each match of a pattern in the build folder, with the path as its state. */
typedef LIST(struct CMUnitTest) test_list_t;
void add_file_tests(test_list_t *tests, const char *pattern, CMUnitTestFunction test);
int run_file_tests(int argc, char **argv, test_list_t *tests);

void *at_test_end(void *object, void (*destroy)(void *));
char *format(const char *pattern, ...) PRINTF_LIKE(1);
char *build_path(const char *relative);
char *read_text(const char *path);
char *temporary_path(const char *name);
char *write_file(const char *name, const char *text); /* a temporary one */

#define assert_ok(call) assert_status(call, LOCKSTEP_OK, "")
/* The message must hold `words`. */
#define assert_status(call, expected, words) check_status(call, expected, words, __FILE__, __LINE__)
void check_status(lockstep_status_t status, lockstep_status_t expected, const char *words,
                  const char *file, int line);
#define assert_contains(text, words) check_contains(text, words, __FILE__, __LINE__)
void check_contains(const char *text, const char *words, const char *file, int line);

lockstep_backend_t *find_backend(const char *name);
const lockstep_entry_t *entry_of(const char *source); /* its messages name "test.mlir" */
lockstep_executable_t *compile_with(const lockstep_entry_t *entry, lockstep_backend_t *target,
                                    int opt_level);
lockstep_executable_t *compile(const char *source);

#define F16 ((DLDataType){kDLFloat, 16, 1})
#define BF16 ((DLDataType){kDLBfloat, 16, 1})
#define F32 ((DLDataType){kDLFloat, 32, 1})
#define F64 ((DLDataType){kDLFloat, 64, 1})
#define C64 ((DLDataType){kDLComplex, 64, 1})
#define I1 ((DLDataType){LOCKSTEP_DL_BOOL, 8, 1})
#define I8 ((DLDataType){kDLInt, 8, 1})
#define I16 ((DLDataType){kDLInt, 16, 1})
#define I32 ((DLDataType){kDLInt, 32, 1})
#define I64 ((DLDataType){kDLInt, 64, 1})

/* On the host. `shape` is as in "2x3", and "" for rank 0. Without values it holds 0, 1, 2 and so
 * on. */
DLTensor array_of(DLDataType dtype, const char *shape, const double *values);
#define ARRAY(dtype, shape, ...) array_of(dtype, shape, (double[]){__VA_ARGS__})
/* A view into `base` from element `offset` on. `strides` is spelled as a shape is. */
DLTensor view_of(DLTensor base, int64_t offset, const char *shape, const char *strides);
DLTensor on_device(DLTensor array);
DLTensor to_host(DLTensor array);

/* Zeros must have the right sign, and a NaN must be one. */
#define assert_values(array, shape, ...)                                                           \
  check_values(array, shape, (double[]){__VA_ARGS__},                                              \
               sizeof((double[]){__VA_ARGS__}) / sizeof(double), __FILE__, __LINE__)
void check_values(DLTensor array, const char *shape, const double *values, size_t count,
                  const char *file, int line);

#define ARGUMENTS(...)                                                                             \
  (DLTensor[]){__VA_ARGS__}, sizeof((DLTensor[]){__VA_ARGS__}) / sizeof(DLTensor)
lockstep_status_t call_into(lockstep_executable_t *executable, const DLTensor *arguments,
                            size_t argument_count, const DLTensor *outputs, size_t output_count);
lockstep_status_t call(lockstep_executable_t *executable, const DLTensor *arguments,
                       size_t argument_count, DLTensor *results, size_t result_count);

/* process.c */
typedef struct {
  int status;
  const char *out, *err;
} process_t;
process_t run_shell(const char *script);
/* The words go through a shell. */
process_t run_lockstep(const char *words, ...) PRINTF_LIKE(1);
/* Runs the command, which must end with this status and say `said` on one of its two streams. */
#define assert_says(expected, said, ...)                                                           \
  check_says(run_lockstep(__VA_ARGS__), expected, said, __FILE__, __LINE__)
void check_says(process_t process, int expected, const char *said, const char *file, int line);
const char *with_test_passes(void); /* the flag that loads plugins/passes.c */
#define assert_exit(process, expected) check_exit(process, expected, __FILE__, __LINE__)
void check_exit(process_t process, int expected, const char *file, int line);
json_t *json_of(process_t process);
const char *json_string_at(const json_t *object, const char *key);
/* What follows each `// KEY: ` in a kernel file, up to the end of its line; NULL past the last. */
const char *directive(const char *path, const char *key, size_t index);

#endif
