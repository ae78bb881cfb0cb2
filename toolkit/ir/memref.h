/* Building and reading memref ops. */
#ifndef LOCKSTEP_IR_MEMREF_H
#define LOCKSTEP_IR_MEMREF_H

#include "ir/build.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

#define WORKGROUP_SPACE "#gpu.address_space<workgroup>"

static inline MlirType pointer_type(const builder_t *b) { return ir_parse_type(b, "!llvm.ptr"); }
/* With an identity layout. A size that is not a constant is dynamic. */
MlirType memref_type_for(MlirType element, values_t sizes, MlirAttribute space);
bool ir_in_workgroup_memory(MlirType memref);

MlirValue build_dim(builder_t *b, MlirValue buffer, int dim); /* of a memref or a tensor */
value_list_t build_sizes(builder_t *b, MlirValue buffer);
/* A tensor of this type, with the sizes of `tensor`. */
MlirValue build_empty_like(builder_t *b, MlirValue tensor, MlirType type);
MlirValue build_alloc(builder_t *b, MlirType element, values_t sizes);
/* At the start of the enclosing function, so that a loop does not grow the stack. */
MlirValue build_entry_alloca(const builder_t *b, MlirType type);
MlirValue build_load(builder_t *b, MlirValue memref, values_t indices);
void build_store(builder_t *b, MlirValue value, MlirValue memref, values_t indices);
/* From a rank-1 memref. `alignment` is in bytes; 0 promises only the element's. */
MlirValue build_vector_load(builder_t *b, MlirValue memref, MlirValue index, int lanes,
                            int64_t alignment);
MlirOperation build_vector_store(builder_t *b, MlirValue vector, MlirValue memref, MlirValue index,
                                 int64_t alignment);

typedef struct {
  MlirValue base, offset;
  value_list_t sizes, strides; /* constants where the type has them */
} layout_t;
layout_t build_layout(builder_t *b, MlirValue memref);
void layout_free(layout_t *layout);
/* The first `size` elements from the base pointer of `base`, as a rank-1 memref. */
MlirValue build_flat_view(builder_t *b, MlirValue base, MlirValue size);
MlirValue build_base_address(builder_t *b, MlirValue memref);              /* an index */
MlirValue build_address(builder_t *b, MlirValue memref, values_t indices); /* none: the first */
/* A memref of `type`, which has an identity layout, at `address` (an index). */
MlirValue build_memref_at(builder_t *b, MlirValue address, MlirType type, values_t dynamic_sizes);
/* The same for a type in any memory space. The cast to it goes with the spaces. */
MlirValue build_memref_over(builder_t *b, MlirValue address, MlirType type, values_t dynamic_sizes);
MlirType ir_in_space(MlirType type, MlirAttribute space);
MlirType ir_in_default_space(MlirType type);
/* The address (an index) of a constant, NUL-terminated string. */
MlirValue build_string(builder_t *b, const char *string);

/* A linalg.generic on memrefs, with the builder moved into its empty body. All its loops are
 * parallel, or, with `reduces`, reductions into rank-0 outputs. */
MlirOperation ir_begin_generic(builder_t *b, int rank, values_t inputs, values_t outputs,
                               bool reduces);
void ir_end_generic(builder_t *b, MlirOperation generic, values_t yielded);

MlirValue build_affine(builder_t *b, MlirAffineExpr expr, const MlirValue *dims);

/* An op that reads or writes one memref at one position. */
typedef struct {
  MlirValue memref;
  segment_t indices;
  bool reads, writes, atomic;
  MlirType vector; /* null for a single element */
} memory_access_t;
bool ir_match_access(MlirOperation op, memory_access_t *out);
const char *ir_atomic_kind(MlirOperation atomic_rmw); /* "addf", "assign" and so on */
bool ir_atomic_commutes(MlirOperation atomic);        /* nothing shows in which order several ran */
/* The vector's dimension that lies along a dimension of the memref, or -1. */
int ir_transfer_dimension(MlirOperation transfer, int dim);
/* How many elements the access covers along a dimension. */
int64_t access_reach(MlirOperation op, const memory_access_t *access, int dim);

typedef enum { SUBVIEW_OFFSETS, SUBVIEW_SIZES, SUBVIEW_STRIDES } subview_list_t;
typedef struct {
  int64_t constant;
  MlirValue value; /* null if it is the constant */
} mixed_t;
mixed_t ir_subview_part(MlirOperation subview, subview_list_t list, int dim);

#endif
