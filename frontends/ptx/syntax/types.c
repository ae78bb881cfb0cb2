#include "frontends/ptx/syntax/types.h"

#include <string.h>

const ptx_type_info_t ptx_types[PTX_TYPE_COUNT] = {
    [PTX_NO_TYPE] = {"", 0, PTX_NO_TYPE},    [PTX_PRED] = {"pred", 1, PTX_NO_TYPE},
    [PTX_B1] = {"b1", 1, PTX_NO_TYPE},       [PTX_B8] = {"b8", 8, PTX_NO_TYPE},
    [PTX_B16] = {"b16", 16, PTX_NO_TYPE},    [PTX_B32] = {"b32", 32, PTX_NO_TYPE},
    [PTX_B64] = {"b64", 64, PTX_NO_TYPE},    [PTX_B128] = {"b128", 128, PTX_NO_TYPE},
    [PTX_U4] = {"u4", 4, PTX_NO_TYPE},       [PTX_U8] = {"u8", 8, PTX_NO_TYPE},
    [PTX_U16] = {"u16", 16, PTX_NO_TYPE},    [PTX_U32] = {"u32", 32, PTX_NO_TYPE},
    [PTX_U64] = {"u64", 64, PTX_NO_TYPE},    [PTX_U16X2] = {"u16x2", 32, PTX_U16},
    [PTX_S4] = {"s4", 4, PTX_NO_TYPE},       [PTX_S8] = {"s8", 8, PTX_NO_TYPE},
    [PTX_S16] = {"s16", 16, PTX_NO_TYPE},    [PTX_S32] = {"s32", 32, PTX_NO_TYPE},
    [PTX_S64] = {"s64", 64, PTX_NO_TYPE},    [PTX_S16X2] = {"s16x2", 32, PTX_S16},
    [PTX_E4M3] = {"e4m3", 8, PTX_NO_TYPE},   [PTX_E5M2] = {"e5m2", 8, PTX_NO_TYPE},
    [PTX_F16] = {"f16", 16, PTX_NO_TYPE},    [PTX_BF16] = {"bf16", 16, PTX_NO_TYPE},
    [PTX_TF32] = {"tf32", 32, PTX_NO_TYPE},  [PTX_F32] = {"f32", 32, PTX_NO_TYPE},
    [PTX_F64] = {"f64", 64, PTX_NO_TYPE},    [PTX_E4M3X2] = {"e4m3x2", 16, PTX_E4M3},
    [PTX_E5M2X2] = {"e5m2x2", 16, PTX_E5M2}, [PTX_F16X2] = {"f16x2", 32, PTX_F16},
    [PTX_BF16X2] = {"bf16x2", 32, PTX_BF16},
};

ptx_type_t ptx_type_named(const char *name, size_t length) {
  for (ptx_type_t type = PTX_PRED; length && type < PTX_TYPE_COUNT; type++) {
    const char *known = ptx_types[type].name;
    if (*known == *name && strlen(known) == length && !memcmp(known, name, length)) return type;
  }
  return PTX_NO_TYPE;
}
