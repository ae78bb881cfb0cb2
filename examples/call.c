/* Compiles a function and calls it: ./call [BACKEND] */
#include <lockstep/lockstep.h>
#include <stdio.h>
#include <string.h>

static const char source[] = "func.func @square(%x: tensor<?xf32>) -> tensor<?xf32> {\n"
                             "  %y = arith.mulf %x, %x : tensor<?xf32>\n"
                             "  return %y : tensor<?xf32>\n"
                             "}\n";

int main(int argc, char **argv) {
  lockstep_error_t error;
  lockstep_context_t *context = NULL;
  lockstep_module_t *module = NULL;
  const lockstep_entry_t *entry = NULL;
  lockstep_backend_t *backend = NULL;
  lockstep_executable_t *executable = NULL;

  float data[] = {1, 2, 3};
  DLTensor x = {.data = data,
                .device = {kDLCPU, 0},
                .ndim = 1,
                .dtype = {kDLFloat, 32, 1},
                .shape = (int64_t[]){3}};
  DLManagedTensor *y = NULL;
  lockstep_call_t call = LOCKSTEP_CALL_INIT;
  call.arguments = &x;
  call.argument_count = 1;
  call.results = &y;
  call.result_count = 1;

  bool failed =
      lockstep_context_create(&context, &error) ||
      lockstep_module_create(context, source, strlen(source), "square", &module, &error) ||
      lockstep_module_find_entry(module, NULL, &entry, &error) ||
      lockstep_backend_find(context, argc > 1 ? argv[1] : "ref", &backend, &error) ||
      lockstep_compile(entry, backend, NULL, &executable, &error) ||
      lockstep_call(executable, &call, &error);
  if (failed) {
    fprintf(stderr, "%s\n", error.message);
  } else {
    const float *squares = y->dl_tensor.data;
    printf("%g %g %g\n", squares[0], squares[1], squares[2]);
  }
  lockstep_buffer_destroy(y);
  lockstep_executable_destroy(executable);
  lockstep_module_destroy(module);
  lockstep_context_destroy(context);
  return failed;
}
