/* A kernel in PTX as an entry. Its module is a gpu.binary, and a host function is made that
 * launches it, so from there on it is like any other. */
#include "api/ptx_launcher.h"

#include "frontends/ptx/ptx.h"
#include "ir/gpu.h"

#include <dlfcn.h>
#include <mlir-c/Dialect/GPU.h>

#define BINARY_NAME "lockstep.ptx"

lockstep_status_t ptx_wrap(lockstep_context_t *context, const char *name, const text_t *text,
                           MlirOperation *out_module, struct ptx_module **out_ptx,
                           lockstep_error_t *error) {
  enum { ASSEMBLY_FORMAT = 2 };
  TRY(ptx_module_create(text->data, text->size, name, out_ptx, error));
  MlirLocation location = mlirLocationFileLineColGet(context->mlir, string_ref(name), 1, 1);
  *out_module = mlirModuleGetOperation(mlirModuleCreateEmpty(location));
  builder_t b = builder_at_end(*out_module);
  op_set_attr(*out_module, "gpu.container_module", unit_attr(&b));
  /* Parsing loads the dialects. A driver takes no byte order mark. */
  MlirAttribute target = parse_attr(&b, "#nvvm.target<chip = \"sm_90\">");
  MlirAttribute handler = parse_attr(&b, "#gpu.select_object");
  const char *start = text->data + (starts_with(text->data, "\xEF\xBB\xBF") ? 3 : 0);
  MlirAttribute object = mlirGPUObjectAttrGet(b.context, target, ASSEMBLY_FORMAT, string_ref(start),
                                              mlirAttributeGetNull());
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
  return plain ? plain : copy_string(name);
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
  const lockstep_module_t *module;
  const ptx_entry_t *kernel;
  lockstep_ptx_entry_t request;
  MlirOperation function;
  builder_t b;
  size_names_t names;
  value_list_t parameters;
  lockstep_error_t *error;
} launcher_t;

static PRINTF_LIKE(2) lockstep_status_t refuse(const launcher_t *l, const char *format, ...) {
  text_t cause = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&cause, format, arguments);
  va_end(arguments);
  error_set(l->error, "%s:%d: %s", l->module->name, l->kernel->line, cause.data);
  text_free(&cause);
  return LOCKSTEP_INVALID_ARGUMENT;
}

static void begin_function(launcher_t *l, types_t arguments) {
  char *name = demangle(l->kernel->name);
  name[strcspn(name + 1, "(<") + 1] = '\0';
  l->b.location = mlirLocationFileLineColGet(l->b.context, string_ref(l->module->name),
                                             (unsigned)l->kernel->line, 1);
  l->function = build_function(&l->b, name, arguments, NO_TYPES, create_block(&l->b, arguments));
  l->b = builder_at_end(l->function);
  free(name);
}

/* Null if the parameter is a struct that no number can fill. */
static MlirType scalar_type(const builder_t *b, const ptx_parameter_t *parameter, bool is_float) {
  int bits = 8 * (int)parameter->bytes;
  if (bits > 64 || bits & (bits - 1) || !bits) return (MlirType){NULL};
  if (bits > 8 && (is_float || *parameter->type == 'f')) return parse_type(b, "f%d", bits);
  return int_type(b, bits);
}

static bool can_be_pointer(const ptx_parameter_t *parameter) {
  return parameter->bytes == sizeof(void *) && *parameter->type != 'f';
}

/* ---- With an argument for each parameter ---- */

static MlirType buffer_type(const builder_t *b, const DLTensor *like) {
  text_t type = {0};
  text_append_tensor_type(&type, like);
  MlirType memref = parse_type(b, "memref<%s>", type.data);
  text_free(&type);
  return memref;
}

static lockstep_status_t find_argument_type(const launcher_t *l, size_t i, MlirType *out) {
  const ptx_parameter_t *parameter = &l->kernel->parameters[i];
  const DLTensor *like = l->request.like ? l->request.like[i] : NULL;
  if (like && !tensor_is_valid(like)) return refuse(l, "input %zu has no valid shape", i);
  bool is_bytes = like && parameter->is_array && (int64_t)tensor_bytes(like) == parameter->bytes;
  if (is_bytes || (like && like->ndim && can_be_pointer(parameter) && !parameter->is_array))
    *out = buffer_type(&l->b, like);
  else if (!like || !like->ndim)
    *out = scalar_type(&l->b, parameter, like && !dtype_is_integer(like->dtype));
  if (!out->ptr && !l->request.like)
    *out = parse_type(&l->b, "memref<%lldxi8>", (long long)parameter->bytes);
  if (out->ptr) return LOCKSTEP_OK;
  if (parameter->is_array)
    return refuse(l, "parameter %zu (%s) is a struct; give it as a .npy file of its %lld bytes", i,
                  parameter->name, (long long)parameter->bytes);
  return refuse(l,
                "parameter %zu (%s) is a .%s, which can be no pointer, but its input is an array",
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

static lockstep_status_t pass_arguments(launcher_t *l) {
  const ptx_entry_t *kernel = l->kernel;
  if (l->request.like && l->request.like_count != kernel->parameter_count)
    return refuse(l,
                  "the kernel has %zu parameters, and got %zu inputs; each needs one: an array, a "
                  "number or null",
                  kernel->parameter_count, l->request.like_count);
  MlirType *types = NEW_ARRAY(MlirType, kernel->parameter_count);
  lockstep_status_t status = LOCKSTEP_OK;
  for (size_t i = 0; status == LOCKSTEP_OK && i < kernel->parameter_count; i++)
    status = find_argument_type(l, i, &types[i]);
  if (status == LOCKSTEP_OK) begin_function(l, (types_t){types, kernel->parameter_count});
  for (size_t i = 0; status == LOCKSTEP_OK && i < kernel->parameter_count; i++) {
    MlirValue argument = block_argument(l->b.block, (int)i);
    if (kernel->parameters[i].is_array && is_memref(types[i]))
      argument = load_struct(&l->b, argument);
    LIST_PUSH(&l->parameters, argument);
  }
  free(types);
  return status;
}

/* ---- With a spec's arguments, and a destination for each of its results ---- */

static MlirType as_buffer(MlirType type) {
  int64_t shape[LOCKSTEP_MAX_RANK];
  int rank = mlirTypeIsAShaped(type) ? rank_of(type) : 0;
  for (int d = 0; d < rank; d++) shape[d] = mlirShapedTypeGetDimSize(type, d);
  return mlirMemRefTypeContiguousGet(element_type(type), rank, shape, mlirAttributeGetNull());
}

static lockstep_status_t begin_like_spec(launcher_t *l) {
  const lockstep_entry_t *spec = l->request.spec;
  for (size_t i = 0; i < spec->argument_count + spec->result_count; i++)
    if (spec->params[i].info.rank == LOCKSTEP_UNRANKED)
      return refuse(l, "the spec needs ranks for its arguments and results");
  MlirType signature =
      mlirTypeAttrGetValue(op_attr(find_symbol(spec->source, spec->name), "function_type"));
  type_list_t types = {0};
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumInputs(signature); i++) {
    MlirType type = mlirFunctionTypeGetInput(signature, i);
    LIST_PUSH(&types, spec->params[i].info.kind == LOCKSTEP_SCALAR ? type : as_buffer(type));
  }
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumResults(signature); i++)
    LIST_PUSH(&types, as_buffer(mlirFunctionTypeGetResult(signature, i)));
  begin_function(l, TYPES_OF(types));
  LIST_FREE(&types);
  return LOCKSTEP_OK;
}

/* There is a shape such as MxK for each argument that has one. */
static void name_sizes(launcher_t *l) {
  const lockstep_entry_t *spec = l->request.spec;
  for (size_t i = 0, next = 0; i < spec->argument_count && next < l->request.shape_count; i++) {
    const lockstep_param_t *param = &spec->params[i].info;
    if (param->kind == LOCKSTEP_SCALAR || !param->rank) continue;
    const char *at = l->request.shapes[next++];
    for (int d = 0; at && *at && d < param->rank; d++) {
      named_size_t size = {.name = at, .length = strcspn(at, "x,")};
      size.value = build_dim(&l->b, block_argument(l->b.block, (int)i), d);
      LIST_PUSH(&l->names, size);
      at += size.length + (at[size.length] != '\0');
    }
  }
}

static MlirValue convert_scalar(builder_t *b, MlirValue value, MlirType to) {
  MlirType from = type_of(value);
  if (mlirTypeEqual(from, to)) return value;
  if (mlirTypeIsAFloat(from)) {
    MlirType wide = mlirF64TypeGet(b->context);
    if (bit_width(from) == bit_width(to)) return value;
    if (bit_width(from) < 64) value = build_cast(b, "arith.extf", value, wide);
    return bit_width(to) < 64 ? build_cast(b, "arith.truncf", value, to) : value;
  }
  if (bit_width(from) == 1) value = build_resize(b, value, index_type(b));
  if (!mlirTypeIsAIndex(type_of(value)))
    value = build_cast(b, "arith.index_cast", value, index_type(b));
  if (!mlirTypeIsAFloat(to)) return build_cast(b, "arith.index_cast", value, to);
  return build_cast(b, "arith.sitofp", build_cast(b, "arith.index_cast", value, int_type(b, 64)),
                    to);
}

/* Takes `argK` or `outK` if that is all of the item. Null if it is not, or the spec has no such. */
static MlirValue take_argument(const launcher_t *l, const char **at) {
  const lockstep_entry_t *spec = l->request.spec;
  bool is_result = starts_with(*at, "out");
  if ((!is_result && !starts_with(*at, "arg")) || !strspn(*at + 3, "0123456789")) return NO_VALUE;
  char *end = NULL;
  size_t number = strtoul(*at + 3, &end, 10);
  end += strspn(end, " ");
  if ((*end && *end != ',') || number >= (is_result ? spec->result_count : spec->argument_count))
    return NO_VALUE;
  *at = end;
  return block_argument(l->b.block, (int)(number + (is_result ? spec->argument_count : 0)));
}

/* Takes a number that is written with a point or an exponent, or is an infinity. */
static MlirValue take_float(launcher_t *l, const char **at) {
  char *end = NULL;
  double value = read_double(*at, &end);
  if (end == *at || (*end && *end != ',') || starts_with(*at, "0x") ||
      *at + strspn(*at, "+-0123456789") == end)
    return NO_VALUE;
  *at = end;
  return build_float(&l->b, mlirF64TypeGet(l->b.context), value);
}

static lockstep_status_t take_expression(launcher_t *l, const char *option, const char *whole,
                                         const char **at, MlirValue *out) {
  const char *problem = build_size_expression(&l->b, &l->names, at, out);
  if (!problem) return LOCKSTEP_OK;
  return FAIL(l->error, LOCKSTEP_INVALID_ARGUMENT, "%s '%s', at column %td: %s", option, whole,
              *at - whole + 1, problem);
}

/* `scratch:BYTES` is a buffer that holds nothing yet. */
static lockstep_status_t take_item(launcher_t *l, const char **at, MlirValue *out) {
  static const char scratch[] = "scratch:";
  *at += strspn(*at, " ");
  if (starts_with(*at, "null") && strchr(", ", (*at)[4])) {
    *at += 4 + strspn(*at + 4, " ");
    *out = ix(&l->b, 0);
    return LOCKSTEP_OK;
  }
  bool is_scratch = starts_with(*at, scratch);
  if (is_scratch) *at += strlen(scratch);
  *out = is_scratch ? NO_VALUE : take_argument(l, at);
  if (!out->ptr && !is_scratch) *out = take_float(l, at);
  if (!out->ptr) TRY(take_expression(l, "--params", l->request.parameters, at, out));
  if (is_scratch) *out = build_alloc(&l->b, int_type(&l->b, 8), VALUES(*out));
  return LOCKSTEP_OK;
}

static lockstep_status_t pass_item(launcher_t *l, size_t i, MlirValue value) {
  const ptx_parameter_t *parameter = &l->kernel->parameters[i];
  bool is_buffer = is_memref(type_of(value));
  MlirType type = scalar_type(&l->b, parameter, mlirTypeIsAFloat(type_of(value)));
  if (!type.ptr || (is_buffer && !can_be_pointer(parameter)))
    return refuse(l, "parameter %zu (%s) is %lld bytes of .%s, and --params gives it %s", i,
                  parameter->name, (long long)parameter->bytes, parameter->type,
                  is_buffer ? "a buffer" : "a number");
  LIST_PUSH(&l->parameters, is_buffer ? value : convert_scalar(&l->b, value, type));
  return LOCKSTEP_OK;
}

static lockstep_status_t pass_like_spec(launcher_t *l) {
  const char *at = l->request.parameters;
  size_t count = 0, needed = l->kernel->parameter_count;
  if (!at)
    return refuse(l,
                  "to check against a spec, say what each of the kernel's %zu parameters gets, as "
                  "in --params arg0,out0,N",
                  needed);
  TRY(begin_like_spec(l));
  name_sizes(l);
  for (; *at; count++, at += *at == ',') {
    MlirValue value = NO_VALUE;
    TRY(take_item(l, &at, &value));
    if (count < needed) TRY(pass_item(l, count, value));
  }
  if (count == needed) return LOCKSTEP_OK;
  return refuse(l, "the kernel has %zu parameters, and --params lists %zu", needed, count);
}

/* ---- Launching ---- */

static lockstep_status_t add_grid(launcher_t *l, value_list_t *operands) {
  const char *at = l->request.grid;
  if (!at && !l->request.geometry.grid[0]) return refuse(l, "the kernel needs a grid (--grid)");
  for (int d = 0; d < 3; d++) {
    MlirValue size = ix(&l->b, at ? 1 : max_i64(l->request.geometry.grid[d], 1));
    if (at && *at) TRY(take_expression(l, "--grid", l->request.grid, &at, &size));
    if (at && *at) at++;
    LIST_PUSH(operands, size);
  }
  return at && *at ? refuse(l, "a grid has at most three sizes") : LOCKSTEP_OK;
}

static void add_sizes(builder_t *b, const int64_t *sizes, value_list_t *operands) {
  for (int d = 0; d < 3; d++) LIST_PUSH(operands, ix(b, max_i64(sizes[d], 1)));
}

static lockstep_status_t build_launch(launcher_t *l, value_list_t *operands) {
  const lockstep_geometry_t *geometry = &l->request.geometry;
  const ptx_entry_t *kernel = l->kernel;
  builder_t *b = &l->b;
  const int64_t *block = kernel->required_block[0] ? kernel->required_block : kernel->largest_block;
  if (geometry->block[0]) block = geometry->block;
  const int64_t *cluster = geometry->cluster[0] ? geometry->cluster : kernel->required_cluster;
  if (!block[0]) return refuse(l, "the kernel has no .reqntid or .maxntid, so it needs --block");
  if (geometry->shared_bytes < 0 || geometry->shared_bytes > INT32_MAX)
    return refuse(l, "the size of shared memory is out of range");
  TRY(add_grid(l, operands));
  add_sizes(b, block, operands);
  int32_t is_clustered = cluster[0] != 0;
  if (is_clustered) add_sizes(b, cluster, operands);
  LIST_PUSH(operands, build_i32(b, geometry->shared_bytes));
  push_values(operands, VALUES_OF(l->parameters));
  MlirAttribute leaf = symbol_attr(b, kernel->name);
  build_op(b, "gpu.launch_func", VALUES_OF(*operands), NO_TYPES,
           ATTRS({"kernel", mlirSymbolRefAttrGet(b->context, string_ref(BINARY_NAME), 1, &leaf)},
                 SEGMENTS(b, 0, 1, 1, 1, 1, 1, 1, is_clustered, is_clustered, is_clustered, 1,
                          (int32_t)l->parameters.count, 0)));
  build_op(b, "func.return", NO_VALUES, NO_TYPES, NO_ATTRS);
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
  launcher_t l = {.module = module, .error = error};
  read_sized(&l.request, sizeof l.request, request);
  REQUIRE(l.request.shapes || !l.request.shape_count);
  if (l.request.spec && l.request.spec->module->context != module->context)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "the spec belongs to another context");
  TRY(choose_kernel(module, l.request.name, &l.kernel, error));

  MlirOperation source = mlirOperationClone(module->op);
  l.b = builder_at_end(source);
  value_list_t operands = {0};
  lockstep_status_t status = l.request.spec ? pass_like_spec(&l) : pass_arguments(&l);
  if (status == LOCKSTEP_OK) status = build_launch(&l, &operands);
  LIST_FREE(&operands);
  LIST_FREE(&l.parameters);
  LIST_FREE(&l.names);
  if (status != LOCKSTEP_OK) {
    mlirOperationDestroy(source);
    return status;
  }
  lockstep_entry_t *entry = NULL;
  TRY(entry_create(module, source, symbol_name(l.function), &entry, error));
  entry->wraps_kernel = true;
  *out_entry = entry;
  return LOCKSTEP_OK;
}
