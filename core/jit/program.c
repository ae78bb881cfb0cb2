#include "jit/program.h"

#include "cache/cache.h"
#include "context/context.h"
#include "ir/gpu.h"
#include "jit/runtime.h"
#include "lower/runtime_names.h"
#include "lower/signature.h"
#include "support/tensor.h"

#include <inttypes.h>

typedef struct {
  const void *original;
  char *copy;
  size_t bytes;
} global_t;

struct lockstep_program {
  jit_t *jit;
  packed_function_t entry;
  const char *file;
  size_t argument_count, result_count;
  param_t *params; /* the arguments, then the results */
  launch_list_t launches;
  LIST(argument_list_t) launch_arguments; /* of each of them */
  const lockstep_device_t *device;
  placement_t placement;
  LIST(global_t) globals;
  weight_list_t weights;
  const lockstep_context_t *context;
  bool marks_fresh_memory, fills_fresh_memory, only_plans;
};

/* ---- Compiling ---- */

static void rename_entry(MlirOperation module, MlirOperation function) {
  builder_t b = builder_before(function);
  mlirSymbolTableReplaceAllSymbolUses(string_ref(symbol_name(function)), string_ref(ENTRY_FUNCTION),
                                      module);
  op_set_attr(function, "sym_name", string_attr(&b, ENTRY_FUNCTION));
  mlirOperationRemoveAttributeByName(function, string_ref("llvm.emit_c_interface"));
}

static bool is_untuned_loop(MlirOperation op) {
  if (op_in_dialects(op, "linalg") || op_is_any(op, "scf.while scf.parallel scf.forall cf.br"))
    return true;
  if (!op_is(op, "scf.for") || op_has_attr(op, "loop_annotation")) return false;
  FOR_EACH_OP (inner, op_body(op))
    if (ir_contains_op(inner, "scf.for")) return false;
  return true;
}

/* A kernel's loops, and tracked ones, are full of calls that no optimiser can see through. */
static effort_t choose_effort(MlirOperation module, int opt_level) {
  if (opt_level == 0) return OPTIMIZE_NOTHING;
  bool has_work = false;
  FOR_EACH_OP (op, op_body(module))
    has_work |= !op_has_attr(op, DEVICE_CODE_ATTR) && ir_find_op(op, is_untuned_loop).ptr;
  if (!has_work || op_has_attr(module, TRACKED_MODULE_ATTR)) return OPTIMIZE_SCALARS;
  return opt_level == 1 ? OPTIMIZE_SOME : OPTIMIZE_ALL;
}

static void drop_extents(MlirOperation module) {
  op_list_t calls = ir_collect_ops(module, "func.call");
  LIST_EACH (call, calls)
    if (same_string(op_string_attr(*call, "callee"), EXTENT_FUNCTION)) mlirOperationDestroy(*call);
  LIST_FREE(&calls);
}

static void list_launch_arguments(lockstep_program_t *program, MlirOperation module) {
  op_list_t launches = ir_collect_ops(module, "gpu.launch_func");
  LIST_EACH (launch, launches)
    LIST_PUSH(&program->launch_arguments, ir_describe_arguments(*launch));
  LIST_FREE(&launches);
}

static lockstep_status_t lower_host(lockstep_program_t *program, MlirOperation module,
                                    const program_settings_t *settings, effort_t *out_effort,
                                    lockstep_error_t *error) {
  TRY(lower_dump_stage(settings->options, "3-lowered", module, error));
  if (!settings->only_plans) drop_extents(module);
  list_launch_arguments(program, module);
  if (program->device) lower_share_lowered_buffers(module);
  TRY(lower_launches(module, &program->launches, error));
  if (program->device)
    program->placement = lower_host_touches_buffers(module) ? IN_UNIFIED_MEMORY : IN_DEVICE_MEMORY;
  if (settings->take_kernels)
    TRY(settings->take_kernels(settings->self, module, &program->launches, error));
  FOR_EACH_OP (op, op_body(module))
    if (op_is_any(op, "gpu.module gpu.binary")) mlirOperationDestroy(op);
  *out_effort = choose_effort(module, settings->options ? settings->options->opt_level : 0);
  lower_erase_memory_spaces(module);
  TRY(weights_extract(module, &program->weights, error));
  TRY(callbacks_define(module, settings->context, error));
  TRY(lower_allocations(module, program->device, error));
  if (settings->context && settings->context->pulse.listen) TRY(pulses_add(module, error));
  TRY(lower_to_llvm(module, error));
  return lower_dump_stage(settings->options, "4-llvm", module, error);
}

static lockstep_status_t link_program(lockstep_program_t *program, MlirOperation module,
                                      effort_t effort, const program_settings_t *settings,
                                      lockstep_error_t *error) {
  jit_symbol_t *weights = NEW_ARRAY(jit_symbol_t, program->weights.count + 1);
  for (size_t i = 0; i < program->weights.count; i++)
    weights[i] =
        (jit_symbol_t)JIT_SYMBOL(program->weights.items[i].name, program->weights.items[i].data);
  lockstep_status_t status = jit_compile(
      module, effort, (int)program->result_count,
      &(jit_imports_t){settings->symbols, weights, settings->context}, &program->jit, error);
  free(weights);
  return status;
}

lockstep_status_t program_create(MlirOperation module, const char *entry,
                                 const program_settings_t *settings,
                                 lockstep_program_t **out_program, lockstep_error_t *error) {
  MlirOperation function = ir_find_symbol(module, entry);
  lockstep_program_t *program = NEW(lockstep_program_t);
  effort_t effort = OPTIMIZE_NOTHING;
  program->device = settings->device;
  program->context = settings->context;
  program->only_plans = settings->only_plans;
  program->marks_fresh_memory = settings->marks_fresh_memory;
  program->file = op_place(function).file;
  lockstep_status_t status = signature_describe_function(
      function, &program->params, &program->argument_count, &program->result_count, error);
  if (status == LOCKSTEP_OK) {
    rename_entry(module, function);
    status = lower_host(program, module, settings, &effort, error);
  }
  if (status == LOCKSTEP_OK) status = link_program(program, module, effort, settings, error);
  if (status == LOCKSTEP_OK)
    program->entry = jit_find(program->jit, ENTRY_FUNCTION);
  else
    program_destroy(program);
  *out_program = status == LOCKSTEP_OK ? program : NULL;
  return status;
}

lockstep_status_t program_compile(const lockstep_source_t *source, MlirOperation module,
                                  const lockstep_device_t *device, lockstep_program_t **out_program,
                                  lockstep_error_t *error) {
  program_settings_t settings = {
      .context = source->context, .options = source->options, .device = device};
  TRY(program_create(module, source->entry, &settings, out_program, error));
  (*out_program)->fills_fresh_memory = device && source->options->find_faults;
  return LOCKSTEP_OK;
}

packed_function_t program_find(lockstep_program_t *program, const char *name) {
  return jit_find(program->jit, name);
}

const lockstep_launch_t *program_launch(const lockstep_program_t *program, size_t index) {
  return index < program->launches.count ? &program->launches.items[index] : NULL;
}

const argument_list_t *program_launch_arguments(const lockstep_program_t *program, size_t index) {
  return &program->launch_arguments.items[index];
}

void program_destroy(lockstep_program_t *program) {
  if (!program) return;
  LIST_EACH (global, program->globals)
    program->device->release(program->device->self, global->copy,
                             program->placement == IN_UNIFIED_MEMORY, LOCKSTEP_ALL_STREAMS);
  LIST_FREE(&program->globals);
  LIST_FREE(&program->launches);
  LIST_EACH (arguments, program->launch_arguments) LIST_FREE(arguments);
  LIST_FREE(&program->launch_arguments);
  jit_destroy(program->jit);
  LIST_EACH (weight, program->weights) {
    free(weight->name);
    free(weight->data);
  }
  LIST_FREE(&program->weights);
  free(program->params);
  free(program);
}

/* ---- In the cache: the key of its object, two counts, and the parameters ---- */

typedef struct {
  lockstep_key_t object;
  size_t argument_count, result_count;
} cached_program_t;

bool program_can_be_recalled(const lockstep_source_t *source) {
  return !source->options->dump_folder && !source->context->callbacks.count &&
         !ir_contains_dialect(source->module, "gpu");
}

lockstep_key_t program_key(const lockstep_source_t *source, const char *backend) {
  text_t settings = {0};
  jit_describe_target(&settings);
  text_printf(&settings, "@%s on %s ", source->entry, backend);
  text_append_options(&settings, source->options);
  if (source->context->pulse.listen) text_printf(&settings, " with pulses");
  lockstep_key_t key = cache_key(source->module, settings.data);
  text_free(&settings);
  return key;
}

void program_remember(lockstep_key_t key, const lockstep_program_t *program) {
  if (program->weights.count) return;
  text_t bytes = {0};
  cached_program_t cached = {jit_key(program->jit), program->argument_count, program->result_count};
  text_append(&bytes, (const char *)&cached, sizeof cached);
  text_append(&bytes, (const char *)program->params,
              (cached.argument_count + cached.result_count) * sizeof(param_t));
  cache_store(key, bytes.data, bytes.size);
  text_free(&bytes);
}

lockstep_program_t *program_recall(lockstep_key_t key, const lockstep_source_t *source) {
  text_t bytes = {0};
  lockstep_program_t found = {.file = op_place(ir_find_symbol(source->module, source->entry)).file,
                              .context = source->context,
                              .marks_fresh_memory = source->options->find_faults};
  lockstep_program_t *program = NULL;
  const cached_program_t *cached =
      cache_load(key, text_write, &bytes) ? (const cached_program_t *)bytes.data : NULL;
  if (cached &&
      jit_recall(cached->object, &(jit_imports_t){.context = source->context}, &found.jit)) {
    size_t count = cached->argument_count + cached->result_count;
    found.entry = jit_find(found.jit, ENTRY_FUNCTION);
    found.argument_count = cached->argument_count;
    found.result_count = cached->result_count;
    found.params = memcpy(NEW_ARRAY(param_t, count), cached + 1, count * sizeof(param_t));
    for (size_t i = 0; i < count; i++) found.params[i].info.type = "";
    program = memcpy(NEW(lockstep_program_t), &found, sizeof found);
  }
  text_free(&bytes);
  return program;
}

/* ---- While it runs ---- */

const char *program_file(const lockstep_program_t *program) {
  return program->file ? program->file : "";
}

span_t program_global(const lockstep_program_t *program, size_t index) {
  if (index >= program->globals.count) return (span_t){0};
  const global_t *global = &program->globals.items[index];
  return (span_t){global->copy, global->copy + global->bytes};
}

lockstep_status_t program_upload_global(lockstep_program_t *program, const void *address,
                                        size_t bytes, void *stream, void **out_copy,
                                        lockstep_error_t *error) {
  LIST_EACH (global, program->globals)
    if (global->original == address) {
      *out_copy = global->copy;
      return LOCKSTEP_OK;
    }
  const lockstep_device_t *device = program->device;
  bool unified = program->placement == IN_UNIFIED_MEMORY;
  TRY(device->allocate(device->self, bytes ? bytes : 1, unified, stream, out_copy, error));
  lockstep_status_t status =
      bytes ? device->copy(device->self, *out_copy, address, bytes, stream, error) : LOCKSTEP_OK;
  /* A later call may be on another stream. */
  if (status == LOCKSTEP_OK) status = device->synchronize(device->self, stream, error);
  if (status == LOCKSTEP_OK)
    LIST_PUSH(&program->globals, (global_t){address, *out_copy, bytes});
  else
    device->release(device->self, *out_copy, unified, stream);
  return status;
}

lockstep_status_t jit_check_launch(const char *file, const lockstep_launch_t *launch,
                                   const lockstep_limits_t *limits, lockstep_error_t *error) {
  const int64_t *grid = launch->grid, *block = launch->block, *cluster = launch->cluster;
  const struct {
    const char *what;
    int64_t value, least, most;
  } sizes[] = {
      {"the grid's x size", grid[0], 0, limits->grid[0]},
      {"the grid's y size", grid[1], 0, limits->grid[1]},
      {"the grid's z size", grid[2], 0, limits->grid[2]},
      {"the block's x size", block[0], 1, limits->block[0]},
      {"the block's y size", block[1], 1, limits->block[1]},
      {"the block's z size", block[2], 1, limits->block[2]},
      {"the number of threads in a block",
       (int64_t)((uint64_t)block[0] * (uint64_t)block[1] * (uint64_t)block[2]), 1, limits->threads},
      {"the number of blocks in a cluster",
       (int64_t)((uint64_t)cluster[0] * (uint64_t)cluster[1] * (uint64_t)cluster[2]), 1,
       limits->cluster_blocks},
      {"the size of static shared memory in bytes", launch->static_shared_bytes, 0,
       limits->static_shared_bytes},
      {"the size of dynamic shared memory in bytes", launch->dynamic_shared_bytes, 0,
       limits->shared_bytes - launch->static_shared_bytes},
  };
  lockstep_status_t status = LOCKSTEP_OK;
  for (size_t i = 0; status == LOCKSTEP_OK && i < COUNT_OF(sizes); i++)
    if (sizes[i].value < sizes[i].least || sizes[i].value > sizes[i].most)
      status = FAIL(error, LOCKSTEP_UNSUPPORTED, "%s is %" PRId64 ", and the limit is %" PRId64,
                    sizes[i].what, sizes[i].value,
                    sizes[i].value < sizes[i].least ? sizes[i].least : sizes[i].most);
  for (int d = 0; status == LOCKSTEP_OK && d < 3; d++)
    if (cluster[d] < 1 || (cluster[d] > 1 && grid[d] % cluster[d]))
      status = FAIL(error, LOCKSTEP_UNSUPPORTED,
                    "the grid's %c size, %" PRId64 ", is no multiple of the cluster's, %" PRId64,
                    'x' + d, grid[d], cluster[d]);
  if (status != LOCKSTEP_OK) {
    error_prefix(error, "%s:%d: cannot launch: ", file, launch->line);
    if (error) error->line = launch->line;
  }
  return status;
}

/* ---- Calling ---- */

/* MLIR's ranked memref descriptor, and the pair that stands for an unranked one. */
typedef struct {
  void *allocated, *aligned;
  int64_t offset, sizes_then_strides[2 * LOCKSTEP_MAX_RANK];
} descriptor_t;
typedef struct {
  int64_t rank;
  descriptor_t *descriptor;
} unranked_t;

enum { UNRANKED_FIELDS = 2 };
static int descriptor_fields(int rank) { return 3 + 2 * rank; }

/* Where an argument or a result lies during the call. The slots point to its fields. */
typedef struct {
  union {
    descriptor_t ranked; /* a scalar result lands here too */
    unranked_t unranked;
  };
  descriptor_t behind_unranked;
  char *unified; /* an argument's stand-in, from the start of its span */
} cell_t;

typedef struct {
  call_t call;
  cell_t *cells;
  void **slots;
} activation_t;

static void **pack_argument(const param_t *param, const DLTensor *view, char *data,
                            int64_t open_offset, cell_t *cell, void **slot) {
  if (param->info.kind == LOCKSTEP_SCALAR) {
    *slot++ = data;
    return slot;
  }
  bool ranked = param->info.rank != LOCKSTEP_UNRANKED;
  descriptor_t *descriptor = ranked ? &cell->ranked : &cell->behind_unranked;
  /* With a negative stride, the first element is not the lowest, where the base has to be. */
  descriptor->offset = param->offset;
  if (param->offset == LOCKSTEP_ANY_STRIDE)
    descriptor->offset =
        open_offset + ((char *)view->data - tensor_span(view).begin) / dtype_bytes(view->dtype);
  descriptor->aligned =
      (void *)((uintptr_t)data - (uintptr_t)(descriptor->offset * dtype_bytes(view->dtype)));
  descriptor->allocated = descriptor->aligned;
  for (int d = 0; d < view->ndim; d++) {
    bool fixed = ranked && param->strides[d] != LOCKSTEP_ANY_STRIDE;
    descriptor->sizes_then_strides[d] = view->shape[d];
    descriptor->sizes_then_strides[view->ndim + d] = fixed ? param->strides[d] : view->strides[d];
  }
  if (!ranked) cell->unranked = (unranked_t){view->ndim, descriptor};
  int fields = ranked ? descriptor_fields(view->ndim) : UNRANKED_FIELDS;
  for (int field = 0; field < fields; field++) *slot++ = (int64_t *)cell + field;
  return slot;
}

static void transfer(const call_t *call, void *to, const void *from, size_t bytes) {
  const lockstep_device_t *device = call->invocation->device;
  lockstep_error_t error;
  lockstep_status_t status =
      bytes ? device->copy(device->self, to, from, bytes, call->invocation->stream, &error)
            : LOCKSTEP_OK;
  if (status == LOCKSTEP_OK)
    status = device->synchronize(device->self, call->invocation->stream, &error);
  if (status != LOCKSTEP_OK) runtime_fail(status, &error);
}

static bool needs_unified_copy(const activation_t *activation, size_t i) {
  return activation->call.placement == IN_UNIFIED_MEMORY &&
         activation->call.program->params[i].info.kind != LOCKSTEP_SCALAR;
}

/* The hull of all arguments whose spans meet this one's, so that views of one buffer stay so. */
static span_t shared_span(const activation_t *activation, size_t index) {
  const lockstep_invocation_t *invocation = activation->call.invocation;
  span_t hull = tensor_span(&invocation->arguments[index]);
  for (size_t i = 0; i < invocation->argument_count; i++) {
    span_t other = tensor_span(&invocation->arguments[i]);
    if (!needs_unified_copy(activation, i) || other.begin >= hull.end || other.end <= hull.begin ||
        (other.begin >= hull.begin && other.end <= hull.end))
      continue;
    hull = (span_t){other.begin < hull.begin ? other.begin : hull.begin,
                    other.end > hull.end ? other.end : hull.end};
    i = (size_t)-1; /* the wider hull may meet an earlier one */
  }
  return hull;
}

static char *stage_in_unified(activation_t *activation, size_t index) {
  span_t hull = shared_span(activation, index);
  cell_t *cell = &activation->cells[index];
  for (size_t i = 0; i < index && hull.begin != hull.end; i++)
    if (activation->cells[i].unified && shared_span(activation, i).begin == hull.begin &&
        shared_span(activation, i).end == hull.end)
      cell->unified = activation->cells[i].unified;
  if (!cell->unified) {
    enum { BLOCK_ALIGNMENT = 256 };
    size_t bytes = (size_t)(hull.end - hull.begin);
    size_t skew = (uintptr_t)hull.begin % BLOCK_ALIGNMENT; /* the copy is aligned as the original */
    cell->unified = (char *)runtime_allocate(bytes + skew, IN_UNIFIED_MEMORY) + skew;
    transfer(&activation->call, cell->unified, hull.begin, bytes);
  }
  return cell->unified + ((char *)activation->call.invocation->arguments[index].data - hull.begin);
}

static void activate(void *user) {
  activation_t *activation = user;
  const lockstep_program_t *program = activation->call.program;
  const DLTensor *arguments = activation->call.invocation->arguments;
  void **slot = activation->slots;
  const lockstep_invocation_t *invocation = activation->call.invocation;
  bool has_offset = invocation->struct_size > offsetof(lockstep_invocation_t, memref_offset);
  int64_t open_offset = has_offset ? invocation->memref_offset : 0;
  for (size_t i = 0; i < program->argument_count; i++) {
    char *data =
        needs_unified_copy(activation, i) ? stage_in_unified(activation, i) : arguments[i].data;
    slot = pack_argument(&program->params[i], &arguments[i], data, open_offset,
                         &activation->cells[i], slot);
  }
  for (size_t i = 0; i < program->result_count; i++)
    *slot++ = &activation->cells[program->argument_count + i];
  program->entry(activation->slots);
  for (size_t i = 0; i < program->argument_count; i++) {
    if (!needs_unified_copy(activation, i) || !program->params[i].info.written) continue;
    span_t hull = shared_span(activation, i);
    transfer(&activation->call, hull.begin, activation->cells[i].unified,
             (size_t)(hull.end - hull.begin));
  }
}

static lockstep_status_t give_result(call_t *call, size_t index, cell_t *cell,
                                     lockstep_error_t *error) {
  const lockstep_invocation_t *invocation = call->invocation;
  const lockstep_param_t *param =
      &call->program->params[call->program->argument_count + index].info;
  DLTensor view = {.data = cell, .device = HOST_DEVICE, .dtype = param->dtype};
  if (param->kind == LOCKSTEP_SCALAR)
    return invocation->give_result(invocation, index, &view, NULL, error);

  bool ranked = param->rank != LOCKSTEP_UNRANKED;
  descriptor_t *descriptor = ranked ? &cell->ranked : cell->unranked.descriptor;
  if (!ranked && cell->unranked.rank > LOCKSTEP_MAX_RANK)
    return FAIL(error, LOCKSTEP_UNSUPPORTED, "result %zu has a rank above %d", index,
                LOCKSTEP_MAX_RANK);
  view.ndim = ranked ? param->rank : (int)cell->unranked.rank;
  view.data = (void *)((uintptr_t)descriptor->aligned +
                       (uintptr_t)(descriptor->offset * dtype_bytes(view.dtype)));
  view.shape = descriptor->sizes_then_strides;
  view.strides = view.shape + view.ndim;
  if (invocation->device) view.device = invocation->device->device;
  heap_block_t *block = call_find_block(call, view.data);
  /* The caller may take the block over, and then clears `address`. */
  bool offered =
      block && block->placement == call->placement && block->placement != IN_UNIFIED_MEMORY;
  void *address = offered ? block->address : NULL;
  lockstep_status_t status = invocation->give_result(invocation, index, &view, &address, error);
  if (offered && !address) call_forget_block(call, block);
  return status;
}

lockstep_status_t program_run(lockstep_program_t *program, const lockstep_invocation_t *invocation,
                              const lockstep_launcher_t *launcher, lockstep_error_t *error) {
  if (program->launches.count && !launcher)
    return FAIL(error, LOCKSTEP_UNSUPPORTED,
                "the module launches kernels, which this backend cannot run");
  size_t count = program->argument_count + program->result_count;
  size_t slots = program->result_count;
  for (size_t i = 0; i < program->argument_count; i++)
    slots += (size_t)descriptor_fields(invocation->arguments[i].ndim);
  size_t room = INT64_MAX;
  if (program->context && !program->only_plans) room = (size_t)program->context->quota.buffer_bytes;
  activation_t activation = {.call = {.program = program,
                                      .context = program->context,
                                      .room = room,
                                      .invocation = invocation,
                                      .launcher = launcher,
                                      .placement = program->placement,
                                      .marks_fresh_memory = program->marks_fresh_memory,
                                      .fills_fresh_memory = program->fills_fresh_memory,
                                      .error = error},
                             .cells = NEW_ARRAY(cell_t, count),
                             .slots = NEW_ARRAY(void *, slots)};
  call_begin(&activation.call);
  lockstep_status_t status = call_run(&activation.call, activate, &activation);
  for (size_t i = 0; status == LOCKSTEP_OK && i < program->result_count; i++)
    status =
        give_result(&activation.call, i, &activation.cells[program->argument_count + i], error);
  call_end(&activation.call);
  free(activation.cells);
  free((void *)activation.slots);
  return status;
}
