/* PTX's types and state spaces. */
#ifndef LOCKSTEP_PTX_TYPES_H
#define LOCKSTEP_PTX_TYPES_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
  PTX_NO_TYPE,
  PTX_PRED,
  PTX_B1,
  PTX_B8,
  PTX_B16,
  PTX_B32,
  PTX_B64,
  PTX_B128,
  PTX_U4,
  PTX_U8,
  PTX_U16,
  PTX_U32,
  PTX_U64,
  PTX_U16X2,
  PTX_S4,
  PTX_S8,
  PTX_S16,
  PTX_S32,
  PTX_S64,
  PTX_S16X2,
  PTX_E4M3,
  PTX_E5M2,
  PTX_F16,
  PTX_BF16,
  PTX_TF32,
  PTX_F32,
  PTX_F64,
  PTX_E4M3X2,
  PTX_E5M2X2,
  PTX_F16X2,
  PTX_BF16X2,
  PTX_TYPE_COUNT,
} ptx_type_t;

typedef struct {
  const char *name;
  int bits;
  ptx_type_t half; /* of a pair */
} ptx_type_info_t;
extern const ptx_type_info_t ptx_types[PTX_TYPE_COUNT];

ptx_type_t ptx_type_named(const char *name, size_t length);

static inline int ptx_bits(ptx_type_t type) { return ptx_types[type].bits; }
static inline int ptx_bytes(ptx_type_t type) { return (ptx_bits(type) + 7) / 8; }
static inline bool ptx_is_float(ptx_type_t type) { return type >= PTX_E4M3; }
static inline bool ptx_is_signed(ptx_type_t type) { return type >= PTX_S4 && type <= PTX_S16X2; }
static inline ptx_type_t ptx_element(ptx_type_t type) {
  return ptx_types[type].half ? ptx_types[type].half : type;
}

typedef enum {
  PTX_GENERIC,
  PTX_GLOBAL,
  PTX_SHARED, /* the block's own */
  PTX_CLUSTER_SHARED,
  PTX_LOCAL, /* also the parameters of calls, which lie in a thread's stack */
  PTX_CONSTANT,
  PTX_PARAMETER, /* of a kernel */
} ptx_space_t;

#endif
