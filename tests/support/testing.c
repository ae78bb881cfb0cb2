#include "support/testing.h"

#include <glob.h>
#include <math.h>
#include <stdio.h>

lockstep_context_t *context;
lockstep_backend_t *backend;
lockstep_error_t error;

static const char *backend_name = "ref";
static char *temporary_folder;
typedef struct {
  void *object;
  void (*destroy)(void *);
} owned_t;
static LIST(owned_t) owned;

void *at_test_end(void *object, void (*destroy)(void *)) {
  LIST_PUSH(&owned, (owned_t){object, destroy});
  return object;
}

int set_up(void **state UNUSED) {
  return lockstep_context_create(&context, &error) ||
                 lockstep_backend_find(context, backend_name, &backend, &error)
             ? -1
             : 0;
}

int tear_down(void **state UNUSED) {
  if (temporary_folder) run_shell(format("rm -rf '%s'", temporary_folder));
  temporary_folder = NULL;
  /* The context goes first, as any handle may. */
  lockstep_context_destroy(context);
  LIST_EACH (item, owned) item->destroy(item->object);
  LIST_FREE(&owned);
  return 0;
}

int run_group(int argc, char **argv, const struct CMUnitTest *tests, size_t count) {
  setenv("LOCKSTEP_CACHE_DIR", "", true); /* each test compiles what it tests */
  if (argc > 1) backend_name = argv[1];
  if (argc > 2) cmocka_set_test_filter(argv[2]);
  bool available = set_up(NULL) == 0 && lockstep_backend_open(backend, NULL, &error) == LOCKSTEP_OK;
  tear_down(NULL);
  if (available) return _cmocka_run_group_tests(argv[0], tests, count, NULL, NULL) || !count;
  printf("%s is not available: %s\n", backend_name, error.message);
  return same_string(backend_name, "cuda") ? EXIT_SKIPPED : 1;
}

void add_file_tests(test_list_t *tests, const char *pattern, CMUnitTestFunction test) {
  text_t full = {0};
  text_append_build_path(&full, pattern);
  glob_t found;
  if (glob(full.data, 0, NULL, &found) != 0) abort();
  for (size_t i = 0; i < found.gl_pathc; i++) {
    char *path = string_copy(found.gl_pathv[i]);
    LIST_PUSH(tests, (struct CMUnitTest){path + full.size - strlen(pattern), test, set_up,
                                         tear_down, path});
  }
  globfree(&found);
  text_free(&full);
}

int run_file_tests(int argc, char **argv, test_list_t *tests) {
  int status = run_group(argc, argv, tests->items, tests->count);
  LIST_EACH (test, *tests) free(test->initial_state);
  LIST_FREE(tests);
  return status;
}

char *format(const char *pattern, ...) {
  text_t text = {0};
  va_list arguments;
  va_start(arguments, pattern);
  text_vprintf(&text, pattern, arguments);
  va_end(arguments);
  return at_test_end(text.data, free);
}

char *build_path(const char *relative) {
  text_t path = {0};
  text_append_build_path(&path, relative);
  return at_test_end(path.data, free);
}

char *read_text(const char *path) {
  text_t text = {0};
  if (!text_read_file(&text, path)) fail_msg("cannot read %s", path);
  return at_test_end(text.data, free);
}

char *temporary_path(const char *name) {
  if (!temporary_folder)
    temporary_folder =
        mkdtemp(format("%s/lockstep-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp"));
  assert_non_null(temporary_folder);
  return format("%s/%s", temporary_folder, name);
}

char *write_file(const char *name, const char *text) {
  char *path = temporary_path(name);
  FILE *file = fopen(path, "w");
  assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
  return path;
}

void check_contains(const char *text, const char *words, const char *file, int line) {
  if (strstr(text, words)) return;
  print_error("'%s' is not in: %.2000s\n", words, text);
  _fail(file, line);
}

void check_status(lockstep_status_t status, lockstep_status_t expected, const char *words,
                  const char *file, int line) {
  if (status != expected) {
    print_error("the status is %d, not %d: %s\n", status, expected,
                status == LOCKSTEP_OK ? "" : error.message);
    _fail(file, line);
  }
  if (status != LOCKSTEP_OK) check_contains(error.message, words, file, line);
}

lockstep_backend_t *find_backend(const char *name) {
  lockstep_backend_t *found = NULL;
  assert_ok(lockstep_backend_find(context, name, &found, &error));
  return found;
}

static void destroy_module(void *module) { lockstep_module_destroy(module); }
static void destroy_executable(void *executable) { lockstep_executable_destroy(executable); }
static void destroy_buffer(void *buffer) { lockstep_buffer_destroy(buffer); }

const lockstep_entry_t *entry_of(const char *source) {
  lockstep_module_t *module = NULL;
  const lockstep_entry_t *entry = NULL;
  assert_ok(lockstep_module_create(context, source, strlen(source), "test.mlir", &module, &error));
  assert_ok(lockstep_module_find_entry(at_test_end(module, destroy_module), NULL, &entry, &error));
  return entry;
}

lockstep_executable_t *compile_with(const lockstep_entry_t *entry, lockstep_backend_t *target,
                                    int opt_level) {
  lockstep_executable_t *executable = NULL;
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.opt_level = opt_level;
  assert_ok(lockstep_compile(entry, target, &options, &executable, &error));
  return at_test_end(executable, destroy_executable);
}

lockstep_executable_t *compile(const char *source) {
  return compile_with(entry_of(source), backend, 3);
}

static int64_t *parse_sizes(const char *text, int *rank) {
  int64_t *sizes = at_test_end(NEW_ARRAY(int64_t, LOCKSTEP_MAX_RANK), free);
  for (*rank = 0; *text; text += *text == 'x') sizes[(*rank)++] = strtoll(text, (char **)&text, 10);
  return sizes;
}

DLTensor array_of(DLDataType dtype, const char *shape, const double *values) {
  int rank = 0;
  int64_t *sizes = parse_sizes(shape, &rank);
  DLManagedTensor *buffer = NULL;
  assert_ok(lockstep_buffer_create(NULL, dtype, rank, sizes, &buffer, &error));
  DLTensor array = ((DLManagedTensor *)at_test_end(buffer, destroy_buffer))->dl_tensor;
  for (int64_t i = 0; i < number_count(&array); i++)
    if (holds_floats(dtype))
      array_set_float(&array, i, values ? values[i] : (double)i);
    else
      array_set_integer(&array, i, values ? (int64_t)values[i] : i);
  return array;
}

DLTensor view_of(DLTensor base, int64_t offset, const char *shape, const char *strides) {
  base.byte_offset = (uint64_t)(offset * dtype_bytes(base.dtype));
  base.strides = parse_sizes(strides, &base.ndim);
  base.shape = parse_sizes(shape, &base.ndim);
  return base;
}

static DLTensor moved(lockstep_backend_t *owner, DLTensor array) {
  DLManagedTensor *buffer = NULL;
  assert_ok(lockstep_buffer_create(owner, array.dtype, array.ndim, array.shape, &buffer, &error));
  assert_ok(lockstep_buffer_copy(
      backend, &((DLManagedTensor *)at_test_end(buffer, destroy_buffer))->dl_tensor, &array, NULL,
      &error));
  return buffer->dl_tensor;
}

DLTensor on_device(DLTensor array) { return moved(backend, array); }
DLTensor to_host(DLTensor array) { return moved(NULL, array); }

void check_values(DLTensor array, const char *shape, const double *values, size_t count,
                  const char *file, int line) {
  DLTensor expected = array;
  expected.shape = parse_sizes(shape, &expected.ndim);
  _assert_true(shape_is_same(&array, &expected) && (size_t)number_count(&array) == count,
               "the shape is as expected", file, line);
  array = to_host(array);
  for (size_t i = 0; i < count; i++) {
    double actual = get_float(&array, (int64_t)i);
    if (isnan(values[i]) ? isnan(actual)
                         : actual == values[i] && !signbit(actual) == !signbit(values[i]))
      continue;
    print_error("number %zu is %.17g, not %.17g\n", i, actual, values[i]);
    _fail(file, line);
  }
}

lockstep_status_t call_into(lockstep_executable_t *executable, const DLTensor *arguments,
                            size_t argument_count, const DLTensor *outputs, size_t output_count) {
  lockstep_call_t request = {.struct_size = sizeof request,
                             .arguments = arguments,
                             .argument_count = argument_count,
                             .outputs = outputs,
                             .result_count = output_count};
  return lockstep_call(executable, &request, &error);
}

lockstep_status_t call(lockstep_executable_t *executable, const DLTensor *arguments,
                       size_t argument_count, DLTensor *results, size_t result_count) {
  DLManagedTensor **buffers = at_test_end((void *)NEW_ARRAY(DLManagedTensor *, result_count), free);
  lockstep_call_t request = {.struct_size = sizeof request,
                             .arguments = arguments,
                             .argument_count = argument_count,
                             .results = buffers,
                             .result_count = result_count};
  TRY(lockstep_call(executable, &request, &error));
  for (size_t i = 0; i < result_count; i++)
    results[i] = ((DLManagedTensor *)at_test_end(buffers[i], destroy_buffer))->dl_tensor;
  return LOCKSTEP_OK;
}
