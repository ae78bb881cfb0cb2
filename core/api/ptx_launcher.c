/* A kernel in PTX as an entry. Its module is a gpu.binary, and a host function is made that
 * launches it, so from there on it is like any other. */
#include "api/launcher.h"
#include "frontends/ptx/ptx.h"
#include "frontends/ptx/syntax/ascii.h"
#include "ir/gpu.h"

#include <dlfcn.h>
#include <mlir-c/Dialect/GPU.h>

#define BINARY_NAME "lockstep.ptx"

lockstep_status_t api_ptx_wrap(lockstep_context_t *context, const char *name, const text_t *text,
                               MlirOperation *out_module, struct ptx_module **out_ptx,
                               lockstep_error_t *error) {
  enum { ASSEMBLY_FORMAT = 2 };
  TRY(ptx_module_create(text->data, text->size, name, out_ptx, error));
  MlirLocation location = mlirLocationFileLineColGet(context->mlir, string_ref(name), 1, 1);
  *out_module = mlirModuleGetOperation(mlirModuleCreateEmpty(location));
  builder_t b = builder_at_end(*out_module);
  op_set_attr(*out_module, "gpu.container_module", unit_attr(&b));
  /* Parsing loads the dialects. */
  MlirAttribute target = ir_parse_attr(&b, "#nvvm.target<chip = \"sm_90\">");
  MlirAttribute handler = ir_parse_attr(&b, "#gpu.select_object");
  text_t ascii = ptx_as_ascii(text);
  MlirAttribute object = mlirGPUObjectAttrGet(b.context, target, ASSEMBLY_FORMAT,
                                              string_ref(ascii.data), mlirAttributeGetNull());
  text_free(&ascii);
  build_op(&b, "gpu.binary", NO_VALUES, NO_TYPES,
           ATTRS({"sym_name", string_attr(&b, BINARY_NAME)}, {"offloadingHandler", handler},
                 {"objects", mlirArrayAttrGet(b.context, 1, &object)},
                 {PTX_FILE_ATTR, string_attr(&b, name)}));
  return LOCKSTEP_OK;
}

bool lockstep_module_is_ptx(const lockstep_module_t *module) { return module && module->ptx; }

/* ---- Choosing the kernel ---- */

/* The name as C++ spells it, or as it is. The caller frees it. */
static char *demangle(const char *name) {
  void *library =
      starts_with(name, "_Z") ? dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NODELETE) : NULL;
  char *(*function)(const char *, char *, size_t *, int *) = NULL;
  if (library) *(void **)&function = dlsym(library, "__cxa_demangle");
  char *plain = function ? function(name, NULL, NULL, NULL) : NULL;
  if (library) dlclose(library);
  if (plain && starts_with(plain, "void ")) memmove(plain, plain + 5, strlen(plain + 5) + 1);
  return plain ? plain : string_copy(name);
}

/* A demangled name may leave out its blanks, its parameters, and its template's too. */
static bool is_called(const char *plain, const char *name) {
  for (;; plain++, name++) {
    plain += strspn(plain, " ");
    name += strspn(name, " ");
    if (!*name) return strchr("(<", *plain);
    if (*plain != *name) return false;
  }
}

static lockstep_status_t choose_kernel(const lockstep_module_t *module, const char *name,
                                       const ptx_entry_t **out, lockstep_error_t *error) {
  text_t choices = {0};
  int matches = 0;
  const ptx_entry_t *entry = NULL;
  for (size_t i = 0; (entry = ptx_module_entry(module->ptx, i)); i++) {
    char *plain = demangle(entry->name);
    text_printf(&choices, "%s%s", i ? "; " : "", plain);
    if (!name || same_string(name, entry->name) || is_called(plain, name)) {
      *out = entry;
      matches++;
    }
    free(plain);
  }
  if (!choices.size)
    error_set(error, "%s: there is no .entry", module->name);
  else if (!matches)
    error_set(error, "%s: there is no kernel '%s'; the choices are: %s", module->name, name,
              choices.data);
  else if (matches > 1)
    error_set(error, "%s: name the kernel (--entry); the choices are: %s", module->name,
              choices.data);
  text_free(&choices);
  return matches == 1 ? LOCKSTEP_OK : LOCKSTEP_NOT_FOUND;
}

/* ---- The host function ---- */

typedef struct {
  launcher_t host;
  const ptx_entry_t *kernel;
  char *name; /* the function's */
  lockstep_ptx_entry_t request;
  value_list_t parameters;
} ptx_launcher_t;

/* Null if the parameter is a struct that no number can fill. */
static MlirType scalar_type(const builder_t *b, const ptx_parameter_t *parameter, bool is_float) {
  int bits = 8 * (int)parameter->bytes;
  if (bits > 64 || bits & (bits - 1) || !bits) return (MlirType){NULL};
  if (bits > 8 && (is_float || *parameter->type == 'f')) return ir_parse_type(b, "f%d", bits);
  return int_type(b, bits);
}

static bool can_be_pointer(const ptx_parameter_t *parameter) {
  return parameter->bytes == sizeof(void *) && *parameter->type != 'f';
}

/* ---- With an argument for each parameter ---- */

static MlirType buffer_type(const builder_t *b, const DLTensor *like) {
  text_t type = {0};
  text_append_tensor_type(&type, like);
  MlirType memref = ir_parse_type(b, "memref<%s>", type.data);
  text_free(&type);
  return memref;
}

static lockstep_status_t find_argument_type(const ptx_launcher_t *l, size_t i, MlirType *out) {
  const ptx_parameter_t *parameter = &l->kernel->parameters[i];
  const DLTensor *like = l->request.like ? l->request.like[i] : NULL;
  if (like && !tensor_is_valid(like))
    return launcher_refuse(&l->host, "input %zu has no valid shape", i);
  bool is_bytes = like && parameter->is_array && (int64_t)tensor_bytes(like) == parameter->bytes;
  if (is_bytes || (like && like->ndim && can_be_pointer(parameter) && !parameter->is_array))
    *out = buffer_type(&l->host.b, like);
  else if (!like || !like->ndim)
    *out = scalar_type(&l->host.b, parameter, like && !dtype_is_integer(like->dtype));
  if (!out->ptr && !l->request.like)
    *out = ir_parse_type(&l->host.b, "memref<%lldxi8>", (long long)parameter->bytes);
  if (out->ptr) return LOCKSTEP_OK;
  if (parameter->is_array)
    return launcher_refuse(
        &l->host, "parameter %zu (%s) is a struct; give it as a .npy file of its %lld bytes", i,
        parameter->name, (long long)parameter->bytes);
  return launcher_refuse(
      &l->host, "parameter %zu (%s) is a .%s, which can be no pointer, but its input is an array",
      i, parameter->name, parameter->type);
}

/* A launch takes it by value, so the host reads it back. */
static MlirValue load_struct(builder_t *b, MlirValue buffer) {
  MlirValue copy = build_entry_alloca(b, type_of(buffer));
  op_set_attr(defining_op(copy), HOST_BUFFER_ATTR, unit_attr(b));
  build_op(b, "gpu.memcpy", VALUES(copy, buffer), NO_TYPES, NO_ATTRS);
  int64_t count = element_count(type_of(buffer));
  return build_vector_load(b, build_flat_view(b, copy, ix(b, count)), ix(b, 0), (int)count, 0);
}

static lockstep_status_t pass_arguments(ptx_launcher_t *l) {
  const ptx_entry_t *kernel = l->kernel;
  if (l->request.like && l->request.like_count != kernel->parameter_count)
    return launcher_refuse(
        &l->host,
        "the kernel has %zu parameters, and got %zu inputs; each needs one: an array, a "
        "number or null",
        kernel->parameter_count, l->request.like_count);
  MlirType *types = NEW_ARRAY(MlirType, kernel->parameter_count);
  lockstep_status_t status = LOCKSTEP_OK;
  for (size_t i = 0; status == LOCKSTEP_OK && i < kernel->parameter_count; i++)
    status = find_argument_type(l, i, &types[i]);
  if (status == LOCKSTEP_OK)
    launcher_begin(&l->host, l->name, (types_t){types, kernel->parameter_count});
  for (size_t i = 0; status == LOCKSTEP_OK && i < kernel->parameter_count; i++) {
    MlirValue argument = block_argument(l->host.b.block, (int)i);
    if (kernel->parameters[i].is_array && is_memref(types[i]))
      argument = load_struct(&l->host.b, argument);
    LIST_PUSH(&l->parameters, argument);
  }
  free(types);
  return status;
}

/* ---- With a spec's arguments, and a destination for each of its results ---- */

static lockstep_status_t pass_item(ptx_launcher_t *l, size_t i, MlirValue value) {
  const ptx_parameter_t *parameter = &l->kernel->parameters[i];
  bool is_buffer = is_memref(type_of(value));
  MlirType type = scalar_type(&l->host.b, parameter, mlirTypeIsAFloat(type_of(value)));
  if (!type.ptr || (is_buffer && !can_be_pointer(parameter)))
    return launcher_refuse(&l->host,
                           "parameter %zu (%s) is %lld bytes of .%s, and --params gives it %s", i,
                           parameter->name, (long long)parameter->bytes, parameter->type,
                           is_buffer ? "a buffer" : "a number");
  LIST_PUSH(&l->parameters, is_buffer ? value : api_convert_scalar(&l->host.b, value, type));
  return LOCKSTEP_OK;
}

static lockstep_status_t pass_like_spec(ptx_launcher_t *l) {
  const lockstep_ptx_entry_t *request = &l->request;
  size_t needed = l->kernel->parameter_count;
  if (!request->parameters)
    return launcher_refuse(
        &l->host,
        "to check against a spec, say what each of the kernel's %zu parameters gets, as "
        "in --params arg0,out0,N",
        needed);
  value_list_t items = {0};
  TRY(launcher_begin_like_spec(&l->host, l->name, request->spec, request->shapes,
                               request->shape_count));
  lockstep_status_t status = launcher_read_items(&l->host, request->parameters, &items);
  for (size_t i = 0; status == LOCKSTEP_OK && i < items.count && i < needed; i++)
    status = pass_item(l, i, items.items[i]);
  if (status == LOCKSTEP_OK && items.count != needed)
    status = launcher_refuse(&l->host, "the kernel has %zu parameters, and --params lists %zu",
                             needed, items.count);
  LIST_FREE(&items);
  return status;
}

/* ---- Launching ---- */

static void add_sizes(builder_t *b, const int64_t *sizes, value_list_t *operands) {
  for (int d = 0; d < 3; d++) LIST_PUSH(operands, ix(b, max_i64(sizes[d], 1)));
}

static lockstep_status_t add_grid(ptx_launcher_t *l, value_list_t *operands) {
  MlirValue sizes[3];
  if (!l->request.grid && l->request.geometry.grid[0]) {
    add_sizes(&l->host.b, l->request.geometry.grid, operands);
    return LOCKSTEP_OK;
  }
  TRY(launcher_read_grid(&l->host, l->request.grid, sizes));
  ir_push_values(operands, (values_t){sizes, COUNT_OF(sizes)});
  return LOCKSTEP_OK;
}

static lockstep_status_t build_launch(ptx_launcher_t *l, value_list_t *operands) {
  const lockstep_geometry_t *geometry = &l->request.geometry;
  const ptx_entry_t *kernel = l->kernel;
  builder_t *b = &l->host.b;
  const int64_t *block = kernel->required_block[0] ? kernel->required_block : kernel->largest_block;
  if (geometry->block[0]) block = geometry->block;
  const int64_t *cluster = geometry->cluster[0] ? geometry->cluster : kernel->required_cluster;
  if (!block[0])
    return launcher_refuse(&l->host, "the kernel has no .reqntid or .maxntid, so it needs --block");
  if (geometry->shared_bytes < 0 || geometry->shared_bytes > INT32_MAX)
    return launcher_refuse(&l->host, "the size of shared memory is out of range");
  TRY(add_grid(l, operands));
  add_sizes(b, block, operands);
  int32_t is_clustered = cluster[0] != 0;
  if (is_clustered) add_sizes(b, cluster, operands);
  LIST_PUSH(operands, build_i32(b, geometry->shared_bytes));
  ir_push_values(operands, VALUES_OF(l->parameters));
  MlirAttribute leaf = symbol_attr(b, kernel->name);
  build_op(b, "gpu.launch_func", VALUES_OF(*operands), NO_TYPES,
           ATTRS({"kernel", mlirSymbolRefAttrGet(b->context, string_ref(BINARY_NAME), 1, &leaf)},
                 SEGMENTS(b, 0, 1, 1, 1, 1, 1, 1, is_clustered, is_clustered, is_clustered, 1,
                          (int32_t)l->parameters.count, 0)));
  return LOCKSTEP_OK;
}

lockstep_status_t lockstep_module_find_ptx_entry(lockstep_module_t *module,
                                                 const lockstep_ptx_entry_t *request,
                                                 const lockstep_entry_t **out_entry,
                                                 lockstep_error_t *error) {
  REQUIRE(out_entry);
  *out_entry = NULL;
  REQUIRE(module);
  REQUIRE(request);
  if (!module->ptx) return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s is not PTX", module->name);
  ptx_launcher_t l = {0};
  memory_copy_sized(&l.request, sizeof l.request, request);
  REQUIRE(l.request.shapes || !l.request.shape_count);
  if (l.request.spec && l.request.spec->module->context != module->context)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "the spec belongs to another context");
  TRY(choose_kernel(module, l.request.name, &l.kernel, error));

  l.host = launcher_create(module, (place_t){module->name, l.kernel->line, 1}, error);
  l.name = demangle(l.kernel->name);
  l.name[strcspn(l.name + 1, "(<") + 1] = '\0';
  value_list_t operands = {0};
  lockstep_status_t status = l.request.spec ? pass_like_spec(&l) : pass_arguments(&l);
  if (status == LOCKSTEP_OK) status = build_launch(&l, &operands);
  LIST_FREE(&operands);
  LIST_FREE(&l.parameters);
  free(l.name);
  return launcher_finish(&l.host, status, out_entry);
}
