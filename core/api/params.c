#include "api/params.h"

#include "api/objects.h"
#include "support/tensor.h"

#include <inttypes.h>

static bool fits_type(const lockstep_param_t *info, const DLTensor *view) {
  DLDataType dtype = view->dtype;
  if (dtype_is_integer(dtype) && dtype_is_integer(info->dtype)) dtype.code = info->dtype.code;
  /* DLPack's codes after bool's are the 8-bit floats. */
  if (dtype.code > LOCKSTEP_DL_BOOL && strstr(info->type, "f8E")) dtype.code = info->dtype.code;
  if (!same_dtype(dtype, info->dtype) ||
      (info->rank != LOCKSTEP_UNRANKED && info->rank != view->ndim))
    return false;
  for (int d = 0; d < info->rank; d++)
    if (info->shape[d] != LOCKSTEP_DYNAMIC && info->shape[d] != view->shape[d]) return false;
  return true;
}

static void append_given(text_t *text, const char *role, size_t index, const param_t *param,
                         const DLTensor *view) {
  text_printf(text, "%s %zu has type %s, and got ", role, index, param->info.type);
  text_append_tensor_type(text, view);
}

static lockstep_status_t refuse(text_t *message, lockstep_error_t *error) {
  error_set(error, "%s", text_string(message));
  text_free(message);
  return LOCKSTEP_INVALID_ARGUMENT;
}

lockstep_status_t api_check_view(const param_t *param, const char *role, size_t index,
                                 const DLTensor *view, lockstep_error_t *error) {
  if (!tensor_is_valid(view))
    return FAIL(
        error, LOCKSTEP_INVALID_ARGUMENT,
        "%s %zu, of type %s, got a view with a negative or overflowing shape, or a rank above %d",
        role, index, param->info.type, LOCKSTEP_MAX_RANK);
  if (fits_type(&param->info, view)) return LOCKSTEP_OK;
  text_t message = {0};
  append_given(&message, role, index, param, view);
  return refuse(&message, error);
}

static lockstep_status_t check_dimension(const param_t *params, const DLTensor *arguments,
                                         size_t index, int dim, lockstep_error_t *error) {
  const param_t *param = &params[index];
  int64_t size = arguments[index].shape[dim], required = param->required_shape[dim];
  text_t message = {0};
  if (required != LOCKSTEP_DYNAMIC && size != required) {
    append_given(&message, "argument", index, param, &arguments[index]);
    text_printf(&message, ", but the function needs size %" PRId64 " in its dimension %d", required,
                dim);
    return refuse(&message, error);
  }
  for (size_t i = 0; param->required_class[dim] >= 0 && i <= index; i++)
    for (int d = 0; d < params[i].info.rank; d++) {
      if (params[i].required_class[d] != param->required_class[dim] ||
          arguments[i].shape[d] == size)
        continue;
      append_given(&message, "argument", index, param, &arguments[index]);
      text_printf(&message,
                  ", but its dimension %d must equal dimension %d of argument %zu, which is ", dim,
                  d, i);
      text_append_tensor_type(&message, &arguments[i]);
      return refuse(&message, error);
    }
  return LOCKSTEP_OK;
}

lockstep_status_t api_check_arguments(const lockstep_entry_t *entry, const DLTensor *arguments,
                                      size_t count, lockstep_error_t *error) {
  if (count != entry->argument_count || (count && !arguments))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "@%s takes %zu argument%s, and got %zu",
                entry->name, entry->argument_count, entry->argument_count == 1 ? "" : "s",
                arguments ? count : 0);
  for (size_t i = 0; i < count; i++) {
    TRY(api_check_view(&entry->params[i], "argument", i, &arguments[i], error));
    if (entry->params[i].info.kind == LOCKSTEP_SCALAR &&
        (!on_host(&arguments[i]) || !arguments[i].data))
      return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                  "argument %zu is a scalar, and needs a value on the host", i);
    for (int d = 0; d < entry->params[i].info.rank; d++)
      TRY(check_dimension(entry->params, arguments, i, d, error));
  }
  return LOCKSTEP_OK;
}

int64_t api_choose_strides(const param_t *param, view_t *view) {
  int64_t span = 1;
  for (int d = 0; d < view->tensor.ndim; d++) {
    if (param->strides[d] == LOCKSTEP_ANY_STRIDE) continue;
    view->strides[d] = param->strides[d];
    span += (view->shape[d] - 1) * llabs(view->strides[d]);
  }
  for (int d = view->tensor.ndim - 1; d >= 0; d--) {
    if (param->strides[d] != LOCKSTEP_ANY_STRIDE) continue;
    view->strides[d] = span;
    span *= view->shape[d];
  }
  return span;
}
