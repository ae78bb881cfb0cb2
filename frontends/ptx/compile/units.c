/* Which unit of a multiprocessor takes an instruction, for a profile. */
#include "frontends/ptx/compile/decoder.h"

static bool has_modifier(const char *mnemonic, const char *choices) {
  char modifier[32];
  for (const char *dot = strchr(mnemonic, '.'); dot; dot = strchr(dot + 1, '.')) {
    size_t length = (size_t)min_i64((int64_t)strcspn(dot + 1, ".:"), sizeof modifier - 1);
    memcpy(modifier, dot + 1, length);
    modifier[length] = '\0';
    if (string_is_one_of(modifier, choices)) return true;
  }
  return false;
}

lockstep_counter_t ptx_unit_of(const char *opcode, const char *mnemonic) {
  /* The first that fits counts. NULL fits everything. */
  static const struct {
    const char *opcodes, *modifiers;
    lockstep_counter_t unit;
  } rules[] = {
      {"ld st", "param", LOCKSTEP_COUNT_UNIT_MOVE},
      {"mov cvta createpolicy", NULL, LOCKSTEP_COUNT_UNIT_MOVE},
      {"ld st", "local", LOCKSTEP_COUNT_UNIT_LOCAL},
      {"cp wgmma", "commit_group wait_group wait_all fence arrive", LOCKSTEP_COUNT_UNIT_SYNC},
      {"bar barrier mbarrier fence membar setmaxnreg", NULL, LOCKSTEP_COUNT_UNIT_SYNC},
      {"cp st red", "async", LOCKSTEP_COUNT_UNIT_COPY},
      {"wmma", "load store", LOCKSTEP_COUNT_UNIT_MEMORY},
      {"ld ldu st atom red ldmatrix stmatrix tensormap", NULL, LOCKSTEP_COUNT_UNIT_MEMORY},
      {"mma wmma wgmma", NULL, LOCKSTEP_COUNT_UNIT_TENSOR},
      {"shfl vote match redux elect activemask movmatrix", NULL, LOCKSTEP_COUNT_UNIT_WARP},
      {"bra brx call ret exit trap brkpt", NULL, LOCKSTEP_COUNT_UNIT_CONTROL},
      {"cvt", "f16 bf16 f16x2 bf16x2 f32 f64", LOCKSTEP_COUNT_UNIT_CONVERSION},
      {"selp slct", NULL, LOCKSTEP_COUNT_UNIT_INTEGER},
      {NULL, "f64", LOCKSTEP_COUNT_UNIT_F64},
      {"ex2 lg2 sin cos tanh rcp sqrt rsqrt", NULL, LOCKSTEP_COUNT_UNIT_SPECIAL},
      {"div", "f32", LOCKSTEP_COUNT_UNIT_SPECIAL},
      {NULL, "f16 bf16 f16x2 bf16x2", LOCKSTEP_COUNT_UNIT_F16},
      {NULL, "f32", LOCKSTEP_COUNT_UNIT_F32},
  };
  for (size_t i = 0; i < COUNT_OF(rules); i++)
    if ((!rules[i].opcodes || string_is_one_of(opcode, rules[i].opcodes)) &&
        (!rules[i].modifiers || has_modifier(mnemonic, rules[i].modifiers)))
      return rules[i].unit;
  return LOCKSTEP_COUNT_UNIT_INTEGER;
}
