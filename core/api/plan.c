/* Plans and listings. A plan runs the real host code, so it cannot differ from a call, on a device
 * that only reserves addresses, and whose launches are told to the visitor. */
#include "api/objects.h"

#include "ir/gpu.h"
#include "jit/program.h"
#include "support/tensor.h"

#include <sys/mman.h>

enum { PAGE = 4096 };

typedef struct {
  lockstep_launch_visitor_t visit;
  void *user;
  bool stopped;
} planner_t;

/* Pages that nothing touches take no memory. The first holds the size, for munmap. */
static lockstep_status_t reserve(void *self, size_t bytes, bool unified, void *stream, void **out,
                                 lockstep_error_t *error) {
  (void)self, (void)unified, (void)stream;
  size_t *header = mmap(NULL, bytes + PAGE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (header == MAP_FAILED)
    return FAIL(error, LOCKSTEP_OUT_OF_MEMORY, "a buffer of %zu bytes is too large even to plan",
                bytes);
  *header = bytes + PAGE;
  *out = (char *)header + PAGE;
  return LOCKSTEP_OK;
}

static void unreserve(void *self, void *block, bool unified, void *stream) {
  (void)self, (void)unified, (void)stream;
  size_t *header = (size_t *)((char *)block - PAGE);
  munmap(header, *header);
}

static lockstep_status_t copy_nothing(void *self, void *to, const void *from, size_t bytes,
                                      void *stream, lockstep_error_t *error) {
  (void)self, (void)to, (void)from, (void)bytes, (void)stream, (void)error;
  return LOCKSTEP_OK;
}

static lockstep_status_t wait_for_nothing(void *self, void *stream, lockstep_error_t *error) {
  (void)self, (void)stream, (void)error;
  return LOCKSTEP_OK;
}

static lockstep_status_t drop_result(const lockstep_invocation_t *invocation, size_t index,
                                     const DLTensor *view, void **block, lockstep_error_t *error) {
  (void)invocation, (void)index, (void)view, (void)block, (void)error;
  return LOCKSTEP_OK;
}

static lockstep_status_t tell_visitor(void *self, size_t index, const lockstep_launch_t *launch,
                                      void **parameters, const lockstep_invocation_t *invocation,
                                      lockstep_error_t *error) {
  (void)index, (void)parameters, (void)invocation;
  planner_t *planner = self;
  planner->stopped = !planner->visit(planner->user, launch);
  if (!planner->stopped) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_UNSUPPORTED, "the visitor ended the plan");
}

static lockstep_status_t walk_plan(lockstep_program_t *program, const lockstep_device_t *device,
                                   planner_t *planner, const lockstep_entry_t *entry,
                                   const DLTensor *arguments, lockstep_error_t *error) {
  size_t count = entry->argument_count;
  size_t reserved = 0;
  view_t *views = NEW_ARRAY(view_t, count);
  DLTensor *tensors = NEW_ARRAY(DLTensor, count + entry->result_count);
  lockstep_status_t status = LOCKSTEP_OK;
  for (; reserved < count; reserved++) {
    const DLTensor *given = &arguments[reserved];
    view_t *view = &views[reserved];
    if (entry->params[reserved].info.kind == LOCKSTEP_SCALAR) {
      view_init(view, given);
    } else {
      view_init_dense(view, NULL, device->device, given->dtype, given->ndim, given->shape);
      int64_t span = tensor_count(given) ? api_choose_strides(&entry->params[reserved], view) : 0;
      status = reserve(NULL, (size_t)(span * dtype_bytes(given->dtype)), false, NULL,
                       &view->tensor.data, error);
    }
    if (status != LOCKSTEP_OK) break;
    tensors[reserved] = view->tensor;
  }
  lockstep_invocation_t invocation = {.struct_size = sizeof invocation,
                                      .arguments = tensors,
                                      .argument_count = count,
                                      .offers = tensors + count,
                                      .result_count = entry->result_count,
                                      .device = device,
                                      .give_result = drop_result};
  lockstep_launcher_t launcher = {.struct_size = sizeof launcher,
                                  .self = planner,
                                  .limits = &ir_hopper_limits,
                                  .launch = tell_visitor};
  if (status == LOCKSTEP_OK) status = program_run(program, &invocation, &launcher, error);
  for (size_t i = 0; i < reserved; i++)
    if (entry->params[i].info.kind != LOCKSTEP_SCALAR)
      unreserve(NULL, tensors[i].data, false, NULL);
  free(views);
  free(tensors);
  return planner->stopped ? LOCKSTEP_OK : status;
}

lockstep_status_t api_backend_lower(const lockstep_backend_t *backend,
                                    const lockstep_source_t *source, MlirOperation *out_module,
                                    lockstep_error_t *error) {
  TRY(backend_check_loaded(backend, error));
  if (!backend->table.lower)
    return FAIL(error, LOCKSTEP_UNSUPPORTED, "'%s' does not show its lowered code", backend->name);
  TRY(lower_dump_stage(source->options, "1-source", source->module, error));
  TRY(backend->table.lower(source, out_module, error));
  lockstep_status_t status = lower_dump_stage(source->options, "3-lowered", *out_module, error);
  if (status != LOCKSTEP_OK) mlirOperationDestroy(*out_module);
  return status;
}

lockstep_status_t lockstep_plan(const lockstep_entry_t *entry, lockstep_backend_t *backend,
                                const lockstep_options_t *given, const DLTensor *arguments,
                                size_t argument_count, lockstep_launch_visitor_t visit, void *user,
                                lockstep_error_t *error) {
  REQUIRE(entry);
  REQUIRE(backend);
  REQUIRE(visit);
  lockstep_error_t ignored;
  if (!error) error = &ignored;
  lockstep_options_t options;
  TRY(api_read_options(given, &options, error));
  TRY(api_check_arguments(entry, arguments, argument_count, error));
  lockstep_source_t source = entry_source(entry, &options);
  MlirOperation module = NO_OP;
  TRY(api_backend_lower(backend, &source, &module, error));

  planner_t planner = {.visit = visit, .user = user};
  lockstep_device_t device = {.struct_size = sizeof device,
                              .device = {kDLExtDev, 0},
                              .allocate = reserve,
                              .release = unreserve,
                              .copy = copy_nothing,
                              .synchronize = wait_for_nothing};
  lockstep_program_t *program = NULL;
  lockstep_status_t status = LOCKSTEP_OK;
  if (ir_contains_op(module, "gpu.launch_func"))
    status = program_create(
        module, entry->name,
        &(program_settings_t){.context = source.context, .device = &device, .only_plans = true},
        &program, error);
  if (program) status = walk_plan(program, &device, &planner, entry, arguments, error);
  program_destroy(program);
  mlirOperationDestroy(module);
  return status;
}

lockstep_status_t lockstep_emit(const lockstep_entry_t *entry, lockstep_backend_t *backend,
                                const lockstep_options_t *given, const char *format,
                                lockstep_writer_t write, void *user, lockstep_error_t *error) {
  REQUIRE(entry);
  REQUIRE(backend);
  REQUIRE(format);
  REQUIRE(write);
  lockstep_error_t ignored;
  if (!error) error = &ignored;
  lockstep_options_t options;
  TRY(api_read_options(given, &options, error));
  lockstep_source_t source = entry_source(entry, &options);
  if (!same_string(format, "ir")) {
    if (backend->table.emit) return backend->table.emit(&source, format, write, user, error);
    return FAIL(error, LOCKSTEP_UNSUPPORTED, "'%s' cannot emit '%s'", backend->name, format);
  }
  MlirOperation module = NO_OP;
  TRY(api_backend_lower(backend, &source, &module, error));
  ir_print_op(module, write, user);
  mlirOperationDestroy(module);
  return LOCKSTEP_OK;
}
