/* Kernels that come compiled, in a gpu.binary, or that the user's passes have made an llvm.func.
 * One from nvcc or Triton takes a bare pointer where one from MLIR mostly takes a memref's whole
 * descriptor, and the number of its parameters tells which. */
#include "codegen/codegen.h"

#include <elf.h>

enum { NO_KERNEL = -1, UNKNOWN_COUNT = -2 };

static int count_in_ptx(const char *ptx, const char *kernel) {
  for (const char *at = ptx; (at = strstr(at, ".entry"));) {
    at += strlen(".entry");
    at += strspn(at, " \t\r\n");
    if (strcspn(at, " \t\r\n({") != strlen(kernel) || !starts_with(at, kernel)) continue;
    const char *end = at + strcspn(at, "){");
    int count = 0;
    while ((at = strstr(at + 1, ".param")) && at < end) count++;
    return count;
  }
  return NO_KERNEL;
}

static bool read_at(MlirStringRef image, uint64_t offset, void *to, size_t size) {
  if (offset > image.length || size > image.length - offset) return false;
  memcpy(to, image.data + offset, size);
  return true;
}

/* The section .nv.info.KERNEL is a list of attributes, with one for each parameter. */
static int count_in_cubin(MlirStringRef image, const char *kernel) {
  enum { HAS_SIZE = 4, PARAMETER = 0x17 };
  static const char prefix[] = ".nv.info.";
  Elf64_Ehdr header;
  Elf64_Shdr names, section;
  if (!read_at(image, 0, &header, sizeof header) ||
      !read_at(image, header.e_shoff + header.e_shstrndx * sizeof names, &names, sizeof names))
    return UNKNOWN_COUNT;
  for (size_t i = 0; i < header.e_shnum; i++) {
    if (!read_at(image, header.e_shoff + i * sizeof section, &section, sizeof section))
      return UNKNOWN_COUNT;
    const char *name = names.sh_offset + section.sh_name < image.length
                           ? image.data + names.sh_offset + section.sh_name
                           : "";
    if (!starts_with(name, prefix) || !same_string(name + strlen(prefix), kernel)) continue;
    struct {
      uint8_t format, kind;
      uint16_t size;
    } attribute;
    int count = 0;
    for (uint64_t at = 0; at < section.sh_size &&
                          read_at(image, section.sh_offset + at, &attribute, sizeof attribute);
         at += sizeof attribute + (attribute.format == HAS_SIZE ? attribute.size : 0))
      count += attribute.kind == PARAMETER;
    return count;
  }
  return NO_KERNEL;
}

static int count_parameters(MlirStringRef image, const char *kernel) {
  if (starts_with(image.data, ELFMAG)) return count_in_cubin(image, kernel);
  return ir_image_is_ptx(image) ? count_in_ptx(image.data, kernel) : UNKNOWN_COUNT;
}

static lockstep_status_t adapt_launch(MlirOperation launch, const char *kernel, int count,
                                      lockstep_error_t *error) {
  segment_t operands = op_segment(launch, LAUNCH_ARGUMENTS);
  int spread = 0;
  for (int i = 0; i < operands.count; i++)
    spread += ir_parameter_count(type_of(op_operand(launch, operands.first + i)));
  if (count == UNKNOWN_COUNT || count == spread) return LOCKSTEP_OK;
  if (count != operands.count)
    return FAIL_AT(
        error, LOCKSTEP_INVALID_ARGUMENT, launch,
        "'%s' takes %d parameters, and the launch gives %d, or %d with whole memref descriptors",
        kernel, count, operands.count, spread);
  builder_t b = builder_before(launch);
  for (int i = operands.first; i < operands.first + operands.count; i++)
    if (mlirTypeIsAMemRef(type_of(op_operand(launch, i))))
      mlirOperationSetOperand(launch, i, build_address(&b, op_operand(launch, i), NO_VALUES));
  return LOCKSTEP_OK;
}

static lockstep_status_t adapt_if_foreign(MlirOperation module, MlirOperation launch,
                                          lockstep_error_t *error) {
  const char *name = mlirSymbolRefAttrGetLeafReference(op_attr(launch, "kernel")).data;
  MlirOperation kernel = ir_find_kernel(module, launch);
  if (op_is(kernel, "llvm.func") && op_body(kernel).ptr)
    return adapt_launch(launch, name, argument_count(op_body(kernel)), error);
  MlirOperation binary = ir_find_symbol(module, op_string_attr(launch, "kernel"));
  if (!op_is(binary, "gpu.binary")) return LOCKSTEP_OK;
  MlirStringRef image = ir_find_image(binary);
  if (!image.length)
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, binary, "it has no object for an #nvvm.target");
  int count = count_parameters(image, name);
  if (count == NO_KERNEL)
    return FAIL_AT(error, LOCKSTEP_NOT_FOUND, launch, "@%s has no kernel '%s'; is it extern \"C\"?",
                   symbol_name(binary), name);
  return adapt_launch(launch, name, count, error);
}

lockstep_status_t codegen_adapt_foreign_launches(MlirOperation module, lockstep_error_t *error) {
  lockstep_status_t status = LOCKSTEP_OK;
  op_list_t launches = ir_collect_ops(module, "gpu.launch_func");
  LIST_EACH (launch, launches)
    if (status == LOCKSTEP_OK) status = adapt_if_foreign(module, *launch, error);
  LIST_FREE(&launches);
  return status;
}
