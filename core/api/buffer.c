/* Buffers that the library owns, and copies between any two views. */
#include "api/objects.h"

#include "context/spare_buffers.h"
#include "support/tensor.h"

#include <stdio.h>

extern const char copy_mlir[];

typedef struct {
  DLManagedTensor managed;
  view_t view;
  void *block;
  lockstep_backend_t *backend; /* NULL on the host */
} buffer_t;

void buffer_destroy_on(DLManagedTensor *managed, void *stream) {
  if (!managed) return;
  buffer_t *buffer = managed->manager_ctx;
  if (buffer->backend) {
    const lockstep_device_t *device = &buffer->backend->device;
    device->release(device->self, buffer->block, false, stream);
    lockstep_context_destroy(buffer->backend->context);
  } else {
    context_release_host_buffer(buffer->block);
  }
  free(buffer);
}

static void delete_buffer(DLManagedTensor *managed) {
  buffer_destroy_on(managed, LOCKSTEP_ALL_STREAMS);
}

void lockstep_buffer_destroy(DLManagedTensor *buffer) {
  if (buffer && buffer->deleter) buffer->deleter(buffer);
}

DLManagedTensor *buffer_adopt(lockstep_backend_t *backend, const DLTensor *view, void *block) {
  buffer_t *buffer = NEW(buffer_t);
  if (backend) context_retain(backend->context);
  view_init_dense(&buffer->view, view->data, backend ? backend->device.device : HOST_DEVICE,
                  view->dtype, view->ndim, view->shape);
  buffer->managed = (DLManagedTensor){buffer->view.tensor, buffer, delete_buffer};
  buffer->block = block;
  buffer->backend = backend;
  return &buffer->managed;
}

lockstep_status_t buffer_create_on(lockstep_backend_t *backend, const DLTensor *like, void *stream,
                                   DLManagedTensor **out_buffer, lockstep_error_t *error) {
  const lockstep_device_t *device = backend_device(backend);
  DLTensor view = *like;
  size_t bytes = tensor_bytes(like);
  lockstep_error_t ignored;
  if (device)
    TRY(device->allocate(device->self, bytes ? bytes : 1, false, stream, &view.data,
                         error ? error : &ignored));
  else
    view.data = context_take_host_buffer(bytes);
  if (!view.data)
    return FAIL(error, LOCKSTEP_OUT_OF_MEMORY, "out of memory for a buffer of %zu bytes", bytes);
  *out_buffer = buffer_adopt(device ? backend : NULL, &view, view.data);
  return LOCKSTEP_OK;
}

lockstep_status_t lockstep_buffer_create(lockstep_backend_t *backend, DLDataType dtype,
                                         int32_t rank, const int64_t *shape,
                                         DLManagedTensor **out_buffer, lockstep_error_t *error) {
  REQUIRE(out_buffer);
  *out_buffer = NULL;
  DLTensor like = {.ndim = rank, .dtype = dtype, .shape = (int64_t *)shape};
  if (!tensor_is_valid(&like) || !dtype_bytes(dtype))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "a buffer needs elements of whole bytes, a rank up to %d, and sizes that are not "
                "negative and do not overflow",
                LOCKSTEP_MAX_RANK);
  if (backend) TRY(lockstep_backend_open(backend, NULL, error));
  TRY(buffer_create_on(backend, &like, NULL, out_buffer, error));
  /* It may be used on any stream next. */
  lockstep_status_t status =
      backend ? lockstep_backend_synchronize(backend, NULL, error) : LOCKSTEP_OK;
  if (status == LOCKSTEP_OK) return status;
  lockstep_buffer_destroy(*out_buffer);
  *out_buffer = NULL;
  return status;
}

lockstep_status_t buffer_check_location(const lockstep_backend_t *backend, const DLTensor *view,
                                        const char *role, size_t index, lockstep_error_t *error) {
  if (!view->data && tensor_count(view))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s %zu has no data", role, index);
  const lockstep_device_t *device = backend_device(backend);
  if (on_host(view) || (device && view->device.device_type == device->device.device_type &&
                        view->device.device_id == device->device.device_id))
    return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
              "%s %zu is on DLPack device (%d, %d), which is neither the host nor that of '%s'",
              role, index, (int)view->device.device_type, view->device.device_id,
              backend ? backend->name : "no backend");
}

/* A device can only copy bytes that lie together, so a strided copy is a kernel: copy.mlir. */
static lockstep_status_t find_copier(lockstep_backend_t *backend, int rank, int64_t element_bytes,
                                     void **out, lockstep_error_t *error) {
  LIST_EACH (copier, backend->copiers)
    if (copier->rank == rank && copier->element_bytes == element_bytes) {
      *out = copier->compiled;
      return LOCKSTEP_OK;
    }
  text_t shape = {0}, strides = {0}, text = {0};
  for (int d = 0; d < rank; d++) {
    text_printf(&shape, "?x");
    text_printf(&strides, d ? ", ?" : "?");
  }
  char bits[24];
  snprintf(bits, sizeof bits, "%d", 8 * (int)element_bytes);
  text_expand(&text, copy_mlir,
              (binding_t[]){{"SHAPE", text_string(&shape)},
                            {"STRIDES", text_string(&strides)},
                            {"BITS", bits}},
              3);
  MlirModule module = mlirModuleCreateParse(backend->context->mlir, string_ref(text.data));
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  lockstep_source_t source = {sizeof source, backend->context, mlirModuleGetOperation(module),
                              "copy", &options};
  lockstep_status_t status = backend->table.compile(&source, &backend->device, out, error);
  if (status == LOCKSTEP_OK) LIST_PUSH(&backend->copiers, (copier_t){rank, element_bytes, *out});
  mlirModuleDestroy(module);
  text_free(&shape);
  text_free(&strides);
  text_free(&text);
  return status;
}

/* Copies words as wide as both pointers allow, since a GPU faults on a misaligned one. */
static lockstep_status_t copy_strided_on_device(lockstep_backend_t *backend, const DLTensor *to,
                                                const DLTensor *from, void *stream,
                                                lockstep_error_t *error) {
  int64_t size = dtype_bytes(to->dtype);
  enum { WIDEST_WORD = 8 };
  uintptr_t bits = (uintptr_t)to->data | (uintptr_t)from->data | (uintptr_t)size | WIDEST_WORD;
  int64_t word = (int64_t)(bits & -bits); /* the largest power of two that divides them all */
  if (word < size && to->ndim == LOCKSTEP_MAX_RANK)
    return FAIL(error, LOCKSTEP_UNSUPPORTED,
                "a strided copy of this type on a device needs a rank below %d", LOCKSTEP_MAX_RANK);
  view_t views[2];
  DLTensor arguments[2];
  for (int i = 0; i < 2; i++) {
    view_init(&views[i], i ? from : to);
    arguments[i] = views[i].tensor;
    arguments[i].dtype = (DLDataType){kDLInt, (uint8_t)(8 * word), 1};
    if (word == size) continue;
    /* An element's words become one more dimension. */
    for (int d = 0; d < to->ndim; d++) views[i].strides[d] *= size / word;
    views[i].shape[to->ndim] = size / word;
    views[i].strides[arguments[i].ndim++] = 1;
  }
  void *compiled = NULL;
  TRY(find_copier(backend, arguments[0].ndim, word, &compiled, error));
  lockstep_invocation_t invocation = {.struct_size = sizeof invocation,
                                      .arguments = arguments,
                                      .argument_count = 2,
                                      .device = &backend->device,
                                      .stream = stream};
  return backend->table.run(compiled, &invocation, error);
}

static lockstep_status_t copy_views(lockstep_backend_t *backend, const DLTensor *to,
                                    const DLTensor *from, void *stream, lockstep_error_t *error) {
  const lockstep_device_t *device = backend_device(backend);
  if (tensor_count(to) == 0) return LOCKSTEP_OK;
  if (!device || (on_host(to) && on_host(from))) {
    tensor_copy_on_host(to, from);
    return LOCKSTEP_OK;
  }
  bool crosses = on_host(to) != on_host(from);
  if (tensor_is_dense(to) && tensor_is_dense(from)) {
    TRY(device->copy(device->self, to->data, from->data, tensor_bytes(to), stream, error));
    return crosses ? device->synchronize(device->self, stream, error) : LOCKSTEP_OK;
  }
  if (!crosses) return copy_strided_on_device(backend, to, from, stream, error);

  /* Only dense views cross, so go through one beside a strided end. */
  const DLTensor *strided = tensor_is_dense(to) ? from : to;
  DLManagedTensor *between = NULL;
  TRY(buffer_create_on(on_host(strided) ? NULL : backend, to, stream, &between, error));
  lockstep_status_t status = copy_views(backend, &between->dl_tensor, from, stream, error);
  if (status == LOCKSTEP_OK) status = copy_views(backend, to, &between->dl_tensor, stream, error);
  buffer_destroy_on(between, stream);
  return status == LOCKSTEP_OK ? device->synchronize(device->self, stream, error) : status;
}

/* All of the source is read before any of the target is written. */
static lockstep_status_t copy_overlapping(lockstep_backend_t *backend, const DLTensor *to,
                                          const DLTensor *from, void *stream,
                                          lockstep_error_t *error) {
  DLManagedTensor *between = NULL;
  TRY(buffer_create_on(on_host(from) ? NULL : backend, from, stream, &between, error));
  lockstep_status_t status = copy_views(backend, &between->dl_tensor, from, stream, error);
  if (status == LOCKSTEP_OK) status = copy_views(backend, to, &between->dl_tensor, stream, error);
  buffer_destroy_on(between, stream);
  return status;
}

lockstep_status_t lockstep_buffer_copy(lockstep_backend_t *backend, const DLTensor *to,
                                       const DLTensor *from, void *stream,
                                       lockstep_error_t *error) {
  REQUIRE(to);
  REQUIRE(from);
  if (!tensor_is_valid(to) || !tensor_is_valid(from) || !shape_is_same(to, from) ||
      dtype_bytes(to->dtype) != dtype_bytes(from->dtype))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "a copy needs two valid views of one shape and element size");
  if (backend) TRY(lockstep_backend_open(backend, NULL, error));
  TRY(buffer_check_location(backend, to, "view", 0, error));
  TRY(buffer_check_location(backend, from, "view", 1, error));
  view_t target, source;
  view_init(&target, to);
  view_init(&source, from);
  lockstep_error_t ignored;
  if (!error) error = &ignored;
  if (tensor_overlaps(&target.tensor, &source.tensor))
    return copy_overlapping(backend, &target.tensor, &source.tensor, stream, error);
  return copy_views(backend, &target.tensor, &source.tensor, stream, error);
}
