/* A kernel in Tile IR as an entry. Its function holds the kernel's translation, or else launches
 * the bytecode itself. */
#include "api/launcher.h"

#include "frontends/tile/translate/translate.h"
#include "ir/gpu.h"

#include <lockstep/tile.h>
#include <mlir-c/Dialect/GPU.h>

#define BINARY_NAME "lockstep.tile_ir"

bool lockstep_module_is_tile(const lockstep_module_t *module) {
  return module && (module->origin ? module->origin : module)->tile;
}

typedef struct {
  launcher_t host;
  const tile_kernel_t *kernel;
  lockstep_tile_entry_t request;
  MlirValue grid[3];
  value_list_t arguments; /* the kernel's, and then any other arrays */
  LIST(char *) names;     /* of those */
} tile_launcher_t;

static size_t parameter_count_of(const tile_launcher_t *l) {
  return l->kernel->body.arguments.count;
}

static const tile_type_t *parameter_type(const tile_launcher_t *l, size_t i) {
  return i < parameter_count_of(l) ? l->kernel->body.arguments.items[i]->type : NULL;
}

/* cuTile appends the signature to a kernel's name, after "_K". */
static size_t plain_length(const char *name) {
  const char *mark = strstr(name + 1, "_Kt");
  return mark && mark[3] >= '0' && mark[3] <= '9' ? (size_t)(mark - name) : strlen(name);
}

static lockstep_status_t choose_kernel(const lockstep_module_t *module, const char *name,
                                       const tile_kernel_t **out, lockstep_error_t *error) {
  text_t choices = {0};
  int matches = 0;
  LIST_EACH (kernel, module->tile->kernels) {
    text_printf(&choices, "%s%s", choices.size ? ", " : "", kernel->name);
    if (name && !same_string(name, kernel->name) &&
        (strlen(name) != plain_length(kernel->name) || !starts_with(kernel->name, name)))
      continue;
    *out = kernel;
    matches++;
  }
  if (!choices.size)
    error_set(error, "%s: there is no kernel", module->name);
  else if (!matches)
    error_set(error, "%s: there is no kernel '%s'; the choices are: %s", module->name, name,
              choices.data);
  else if (matches > 1)
    error_set(error, "%s: name the kernel (--entry); the choices are: %s", module->name,
              choices.data);
  text_free(&choices);
  return matches == 1 ? LOCKSTEP_OK : LOCKSTEP_NOT_FOUND;
}

/* ---- Passing what is given ---- */

static void append_signature(text_t *text, const tile_launcher_t *l) {
  for (size_t i = 0; i < parameter_count_of(l); i++)
    text_printf(text, "%s%s%s", i ? ", " : "", parameter_type(l, i)->number->name,
                parameter_type(l, i)->has_pointers ? "*" : "");
}

static lockstep_status_t refuse_arguments(const tile_launcher_t *l, const char *problem) {
  text_t signature = {0};
  append_signature(&signature, l);
  lockstep_status_t status =
      launcher_refuse(&l->host,
                      "%s; the kernel takes (%s), where an array may stand for its pointer, its "
                      "sizes and its strides",
                      problem, text_string(&signature));
  text_free(&signature);
  return status;
}

/* Integers may hold the bits of the floats that .npy files lack. */
static bool can_point_to(const builder_t *b, const tile_type_t *pointer, MlirType element) {
  MlirType stored = tile_stored_type(b, pointer->number);
  if (!pointer->has_pointers || !ir_bit_width(element) || type_bytes(element) != type_bytes(stored))
    return false;
  if (mlirTypeEqual(element, stored)) return true;
  if (!mlirTypeIsAFloat(element)) return !string_is_one_of(pointer->number->name, "f16 f32 f64");
  return same_string(type_string(element), pointer->number->name);
}

static bool can_convert(MlirType from, MlirType to) {
  if (!mlirTypeIsAFloat(from)) return ir_bit_width(from);
  return mlirTypeIsAFloat(to) &&
         (ir_bit_width(from) != ir_bit_width(to) || mlirTypeEqual(from, to));
}

static lockstep_status_t pass(tile_launcher_t *l, MlirValue value, const char *name) {
  builder_t *b = &l->host.b;
  size_t index = l->arguments.count;
  const tile_type_t *parameter = parameter_type(l, index);
  MlirType type = type_of(value);
  bool fits = is_memref(type) && ir_bit_width(element_type(type));
  if (parameter && is_memref(type)) fits = can_point_to(b, parameter, element_type(type));
  if (parameter && !is_memref(type)) fits = can_convert(type, tile_scalar_type(b, parameter));
  if (!fits) {
    text_t problem = {0};
    text_printf(&problem, "parameter %zu cannot take %s, which is %s", index, name,
                type_string(type));
    lockstep_status_t status = refuse_arguments(l, parameter ? problem.data : "too much is given");
    text_free(&problem);
    return status;
  }
  LIST_PUSH(&l->arguments,
            is_memref(type) ? value : api_convert_scalar(b, value, tile_scalar_type(b, parameter)));
  LIST_PUSH(&l->names, string_copy(name));
  return LOCKSTEP_OK;
}

static void append_name(text_t *text, const tile_launcher_t *l, MlirValue value) {
  if (!mlirValueIsABlockArgument(value)) {
    text_printf(text, "parameter %zu", l->arguments.count);
    return;
  }
  size_t index = (size_t)mlirBlockArgumentGetArgNumber(value);
  const lockstep_entry_t *spec = l->request.spec;
  if (index < l->request.name_count && l->request.names[index])
    text_printf(text, "%s", l->request.names[index]);
  else if (spec && index >= spec->argument_count)
    text_printf(text, "result %zu", index - spec->argument_count);
  else
    text_printf(text, "argument %zu", index);
}

static lockstep_status_t pass_layout(tile_launcher_t *l, MlirValue array, const char *name) {
  builder_t *b = &l->host.b;
  int rank = rank_of(type_of(array));
  MlirValue layout[2 * LOCKSTEP_MAX_RANK], stride = ix(b, 1);
  for (int d = rank; d-- > 0;) {
    layout[d] = build_dim(b, array, d);
    layout[rank + d] = stride;
    stride = ix_mul(b, stride, layout[d]);
  }
  text_t part = {0};
  lockstep_status_t status = LOCKSTEP_OK;
  for (int i = 0; status == LOCKSTEP_OK && i < 2 * rank; i++) {
    const tile_type_t *parameter = parameter_type(l, l->arguments.count);
    part.size = 0;
    text_printf(&part, "%s %d of %s", i < rank ? "size" : "stride", i % rank, name);
    if (!parameter || parameter->has_pointers || parameter->number->kind != NUMBER_INTEGER)
      status = refuse_arguments(l, "an array has a higher rank than the kernel expects");
    else
      status = pass(l, layout[i], part.data);
  }
  text_free(&part);
  return status;
}

static lockstep_status_t pass_all(tile_launcher_t *l, values_t items) {
  bool adds_layouts = items.count < parameter_count_of(l);
  lockstep_status_t status = LOCKSTEP_OK;
  for (size_t i = 0; status == LOCKSTEP_OK && i < items.count; i++) {
    text_t name = {0};
    append_name(&name, l, items.items[i]);
    status = pass(l, items.items[i], name.data);
    if (status == LOCKSTEP_OK && adds_layouts && is_memref(type_of(items.items[i])))
      status = pass_layout(l, items.items[i], name.data);
    text_free(&name);
  }
  if (status == LOCKSTEP_OK && l->arguments.count < parameter_count_of(l))
    return refuse_arguments(l, "too little is given");
  return status;
}

/* ---- The function's signature ---- */

/* Null if its elements are no real numbers. */
static MlirType buffer_like(const builder_t *b, const DLTensor *like) {
  DLDataType dtype = like->dtype;
  if (dtype.code == kDLUInt) dtype.code = kDLInt;
  bool is_float = dtype.code == kDLFloat && dtype.bits >= 16 && dtype.bits <= 64;
  bool is_known = is_float || dtype.code == kDLInt || dtype.code == LOCKSTEP_DL_BOOL ||
                  (dtype.code == kDLBfloat && dtype.bits == 16);
  if (!is_known || dtype.lanes != 1 || like->ndim < 0 || like->ndim > LOCKSTEP_MAX_RANK)
    return (MlirType){NULL};
  text_t type = {0};
  for (int d = 0; d < like->ndim; d++)
    if (like->shape[d] < 0)
      text_printf(&type, "?x");
    else
      text_printf(&type, "%lldx", (long long)like->shape[d]);
  text_append_dtype(&type, dtype);
  MlirType memref = ir_parse_type(b, "memref<%s>", type.data);
  text_free(&type);
  return memref;
}

static lockstep_status_t list_types_like(const tile_launcher_t *l, type_list_t *types) {
  const builder_t *b = &l->host.b;
  bool adds_layouts = l->request.like_count < parameter_count_of(l);
  for (size_t i = 0, next = 0; i < l->request.like_count; i++, next++) {
    const DLTensor *like = l->request.like[i];
    const tile_type_t *parameter = parameter_type(l, next);
    bool is_array = like && (like->ndim || !parameter || parameter->has_pointers);
    if (!is_array && !parameter) return refuse_arguments(l, "too much is given");
    LIST_PUSH(types, is_array ? buffer_like(b, like) : tile_scalar_type(b, parameter));
    if (!types->items[i].ptr)
      return launcher_refuse(&l->host, "input %zu is no array of real numbers", i);
    if (is_array && adds_layouts) next += 2 * (size_t)like->ndim;
  }
  return LOCKSTEP_OK;
}

static void list_plain_types(const tile_launcher_t *l, type_list_t *types) {
  const builder_t *b = &l->host.b;
  for (size_t i = 0; i < parameter_count_of(l); i++) {
    const tile_type_t *parameter = parameter_type(l, i);
    LIST_PUSH(types, parameter->has_pointers
                         ? ir_parse_type(b, "memref<?x%s>",
                                         type_string(tile_stored_type(b, parameter->number)))
                         : tile_scalar_type(b, parameter));
  }
}

static lockstep_status_t begin_with_arguments(tile_launcher_t *l, const char *name,
                                              value_list_t *items) {
  type_list_t types = {0};
  lockstep_status_t status = LOCKSTEP_OK;
  if (l->request.like)
    status = list_types_like(l, &types);
  else
    list_plain_types(l, &types);
  int count = (int)types.count;
  for (int d = 0; !l->request.grid && d < 3; d++) LIST_PUSH(&types, index_type(&l->host.b));
  if (status == LOCKSTEP_OK) launcher_begin(&l->host, name, TYPES_OF(types));
  LIST_FREE(&types);
  TRY(status);
  for (int i = 0; i < count; i++) LIST_PUSH(items, block_argument(l->host.b.block, i));
  if (l->request.grid) return launcher_read_grid(&l->host, l->request.grid, l->grid);
  for (int d = 0; d < 3; d++) l->grid[d] = block_argument(l->host.b.block, count + d);
  return LOCKSTEP_OK;
}

static lockstep_status_t begin_like_spec(tile_launcher_t *l, const char *name,
                                         value_list_t *items) {
  const lockstep_tile_entry_t *request = &l->request;
  TRY(launcher_begin_like_spec(&l->host, name, request->spec, request->shapes,
                               request->shape_count));
  if (request->parameters) TRY(launcher_read_items(&l->host, request->parameters, items));
  for (int i = 0; !request->parameters && i < argument_count(l->host.b.block); i++)
    LIST_PUSH(items, block_argument(l->host.b.block, i));
  return launcher_read_grid(&l->host, request->grid, l->grid);
}

/* ---- The body ---- */

static void add_binary(const launcher_t *host) {
  enum { BINARY_FORMAT = 3 };
  builder_t b = builder_at_end(host->source);
  b.location = host->b.location;
  op_set_attr(host->source, "gpu.container_module", unit_attr(&b));
  MlirAttribute target = ir_parse_attr(&b, "#nvvm.target");
  MlirAttribute handler = ir_parse_attr(&b, "#gpu.select_object");
  const text_t *bytecode = &host->module->tile_bytecode;
  MlirAttribute object = mlirGPUObjectAttrGet(b.context, target, BINARY_FORMAT,
                                              mlirStringRefCreate(bytecode->data, bytecode->size),
                                              mlirAttributeGetNull());
  build_op(&b, "gpu.binary", NO_VALUES, NO_TYPES,
           ATTRS({"sym_name", string_attr(&b, BINARY_NAME)}, {"offloadingHandler", handler},
                 {"objects", mlirArrayAttrGet(b.context, 1, &object)}));
}

/* The driver takes a block of one thread, and the kernel knows how many it really has. */
static lockstep_status_t launch_bytecode(tile_launcher_t *l) {
  builder_t *b = &l->host.b;
  if (l->arguments.count > parameter_count_of(l))
    return launcher_refuse(&l->host,
                           "with tileiras, the kernel can reach only its parameters' arrays");
  add_binary(&l->host);
  MlirValue one = ix(b, 1);
  value_list_t operands = {0};
  ir_push_values(&operands, VALUES(l->grid[0], l->grid[1], l->grid[2], one, one, one));
  LIST_EACH (argument, l->arguments)
    LIST_PUSH(&operands,
              is_memref(type_of(*argument)) ? build_address(b, *argument, NO_VALUES) : *argument);
  MlirAttribute leaf = symbol_attr(b, l->kernel->name);
  build_op(b, "gpu.launch_func", VALUES_OF(operands), NO_TYPES,
           ATTRS({"kernel", mlirSymbolRefAttrGet(b->context, string_ref(BINARY_NAME), 1, &leaf)},
                 SEGMENTS(b, 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, (int32_t)l->arguments.count, 0)));
  LIST_FREE(&operands);
  return LOCKSTEP_OK;
}

static lockstep_status_t build_entry(tile_launcher_t *l, const char *name, value_list_t *items) {
  TRY(l->request.spec ? begin_like_spec(l, name, items) : begin_with_arguments(l, name, items));
  TRY(pass_all(l, VALUES_OF(*items)));
  if (l->request.uses_tileiras) return launch_bytecode(l);
  tile_launch_t launch = {l->host.module->tile,
                          l->kernel,
                          {l->grid[0], l->grid[1], l->grid[2]},
                          VALUES_OF(l->arguments),
                          (const char *const *)l->names.items};
  return tile_build_launch(&l->host.b, &launch, l->host.error);
}

lockstep_status_t lockstep_module_find_tile_entry(lockstep_module_t *module,
                                                  const lockstep_tile_entry_t *request,
                                                  const lockstep_entry_t **out_entry,
                                                  lockstep_error_t *error) {
  REQUIRE(out_entry);
  *out_entry = NULL;
  REQUIRE(module);
  REQUIRE(request);
  if (!module->tile)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s is not Tile IR", module->name);
  tile_launcher_t l = {0};
  memory_copy_sized(&l.request, sizeof l.request, request);
  REQUIRE(l.request.shapes || !l.request.shape_count);
  REQUIRE(l.request.names || !l.request.name_count);
  if (l.request.spec && l.request.spec->module->context != module->context)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "the spec belongs to another context");
  TRY(choose_kernel(module, l.request.name, &l.kernel, error));

  l.host = launcher_create(module, l.kernel->place, error);
  l.host.place = (place_t){.file = module->name};
  text_t name = {0};
  text_append(&name, l.kernel->name, plain_length(l.kernel->name));
  value_list_t items = {0};
  lockstep_status_t status = build_entry(&l, name.data, &items);
  text_free(&name);
  LIST_FREE(&items);
  LIST_FREE(&l.arguments);
  LIST_EACH (each, l.names) free(*each);
  LIST_FREE(&l.names);
  return launcher_finish(&l.host, status, out_entry);
}
