/* A module calls back into the host, and the host borrows the result: ./callback [BACKEND] */
#include <lockstep/extend.h>
#include <stdio.h>
#include <string.h>

static const char source[] = "func.func private @temperature(i32) -> f32\n"
                             "func.func @fahrenheit() -> f32 {\n"
                             "  %sensor = arith.constant 2 : i32\n"
                             "  %slope = arith.constant 1.8 : f32\n"
                             "  %offset = arith.constant 32.0 : f32\n"
                             "  %celsius = call @temperature(%sensor) : (i32) -> f32\n"
                             "  %result = math.fma %celsius, %slope, %offset : f32\n"
                             "  return %result : f32\n"
                             "}\n";

static lockstep_status_t read_sensor(void *readings, const DLTensor *arguments,
                                     size_t argument_count, const DLTensor *results,
                                     size_t result_count, lockstep_error_t *error) {
  (void)argument_count, (void)result_count, (void)error;
  *(float *)results[0].data = ((float *)readings)[*(int32_t *)arguments[0].data];
  return LOCKSTEP_OK;
}

static void show(void *user, size_t index, const DLTensor *value) {
  (void)user;
  printf("result %zu is %g\n", index, *(float *)value->data);
}

int main(int argc, char **argv) {
  lockstep_error_t error;
  lockstep_context_t *context = NULL;
  lockstep_module_t *module = NULL;
  const lockstep_entry_t *entry = NULL;
  lockstep_backend_t *backend = NULL;
  lockstep_executable_t *executable = NULL;
  float readings[] = {0, 37, 100};
  lockstep_call_t call = LOCKSTEP_CALL_INIT;
  call.visit_result = show;

  bool failed =
      lockstep_context_create(&context, &error) ||
      lockstep_define_function(context, "temperature", read_sensor, readings, &error) ||
      lockstep_module_create(context, source, strlen(source), "sensor", &module, &error) ||
      lockstep_module_find_entry(module, NULL, &entry, &error) ||
      lockstep_backend_find(context, argc > 1 ? argv[1] : "ref", &backend, &error) ||
      lockstep_compile(entry, backend, NULL, &executable, &error) ||
      lockstep_call(executable, &call, &error);
  if (failed) fprintf(stderr, "%s\n", error.message);
  lockstep_executable_destroy(executable);
  lockstep_module_destroy(module);
  lockstep_context_destroy(context);
  return failed;
}
