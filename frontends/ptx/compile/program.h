/* A kernel, decoded: one array of instructions, each of which steps a whole warp.
 *
 * A register is one 32-bit word, or two or four. A warp keeps each word as a plane: its value in
 * all 32 lanes, side by side, so that an instruction is a few vector operations. The bits of a word
 * above its type's are arbitrary; of a predicate, only the lowest counts. Constants are planes too,
 * which all warps share. */
#ifndef LOCKSTEP_PTX_PROGRAM_H
#define LOCKSTEP_PTX_PROGRAM_H

#include "frontends/ptx/syntax/numbers.h"
#include "model/engine.h"

enum { PTX_PLANE_BYTES = MODEL_LANES * sizeof(uint32_t) };

/* A number times PTX_PLANE_BYTES, plus 1 for a constant. Until layout.c has run, the numbers are a
 * function's own. Then they are slots, which words share if their lives do not overlap. */
typedef uint32_t ptx_word_t;
static inline bool ptx_is_constant(ptx_word_t word) { return word & 1; }
static inline uint32_t ptx_number_of(ptx_word_t word) { return word / PTX_PLANE_BYTES; }

typedef struct ptx_warp ptx_warp_t;
typedef struct ptx_instruction ptx_instruction_t;

/* `lanes` are those whose guard holds; there is at least one. */
typedef void (*ptx_step_t)(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes);
#define PTX_STEP(name)                                                                             \
  void name(ptx_warp_t *w __attribute__((unused)),                                                 \
            const ptx_instruction_t *in __attribute__((unused)),                                   \
            uint32_t lanes __attribute__((unused)))

typedef enum {
  PTX_PLAIN,
  PTX_WAITS,    /* its step may stop lanes, wake others, or send them elsewhere */
  PTX_LEAVES,   /* the same, and no lane comes to the next instruction */
  PTX_BRANCHES, /* it has no step */
} ptx_control_t;

/* When its results are undefined, for run/tracking.c. */
typedef enum {
  PTX_FRESH,     /* never: an undefined operand is a fault */
  PTX_COMPUTES,  /* if any operand is */
  PTX_SHIFTS,    /* the same, but it only moves bits about */
  PTX_MERGES,    /* if all are that are no constants, since it packs or picks parts of them */
  PTX_COPIES,    /* word by word */
  PTX_SELECTS,   /* if the predicate is, or the operand that it picks */
  PTX_ANDS,      /* if any operand is, unless the other decides the result */
  PTX_ORS,       /* likewise */
  PTX_SPECIALLY, /* its step sees to that, for all but the first `checked_count` operand words */
} ptx_flow_t;

/* What its results may point into, for compile/origins.c. */
typedef enum {
  PTX_UNRELATED,   /* nothing */
  PTX_INHERITS,    /* what the operands do */
  PTX_SCALES,      /* the same, but a loaded value that is scaled was an index */
  PTX_SCALES_ADDS, /* the same, but for the last operand */
  PTX_LOADS,       /* anything */
} ptx_lineage_t;

/* A lane's arithmetic. `x` has the operands. Returns the first result, and may set `x[0]` to the
 * second. */
typedef struct ptx_arithmetic ptx_arithmetic_t;
typedef uint64_t (*ptx_evaluate_t)(const ptx_arithmetic_t *op, uint64_t *x);
enum { PTX_MOST_OPERANDS = 4 };

struct ptx_arithmetic {
  ptx_evaluate_t evaluate;
  ptx_type_t type, result_type;
  ptx_rounding_t rounding;
  int mode, other_mode; /* each opcode says what these are */
  bool flushes, saturates, rectifies, stays_finite;
  uint8_t operand_words[PTX_MOST_OPERANDS], result_words[2];
};

typedef struct {
  int64_t offset;
  ptx_space_t space;
  uint16_t word;   /* the first of its base's two, among the operands */
  uint16_t origin; /* in the kernel's `origins` */
  bool is_written, is_tensor_map;
} ptx_address_t;

typedef struct {
  const ptx_function_t *callee; /* NULL if an operand has its address */
  uint32_t arguments, argument_count, results, result_count; /* in the caller's operands */
  const ptx_function_t *caller;
} ptx_call_t;

enum { PTX_MOST_ADDRESSES = 3 };
/* Of frames in a stack. A kernel that can recurse or allocate there gets so many bytes more. */
enum { PTX_FRAME_ALIGNMENT = 64, PTX_SPARE_STACK_BYTES = 32 << 10 };

struct ptx_instruction {
  ptx_step_t step;
  ptx_word_t *words; /* the results', then the operands' */
  ptx_word_t guard;
  bool has_guard, guard_is_negated;
  uint8_t control, flow, lineage;
  bool is_sum, is_comparison;  /* of integers, so it may count a loop's rounds */
  bool is_counted, is_in_loop; /* a branch back; any instruction */
  bool is_wgmma, compares_and_swaps;
  uint8_t address_count;
  uint16_t result_count, word_count, checked_count;
  uint32_t target; /* of a branch */
  int32_t root;    /* what its result is the address or the value of, in `roots`; or -1 */
  model_site_t *site;
  const uint32_t *spare_lanes; /* of a load, for each warp; may be NULL. See spare_loads.c. */

  /* Each step says what these are to it. */
  int choice;
  int64_t number;
  ptx_type_t type;
  union {
    ptx_arithmetic_t arithmetic;
    struct {
      ptx_address_t addresses[PTX_MOST_ADDRESSES];
      model_product_t product;
    };
    ptx_call_t call;
  };
};

/* Where a pointer can come from. */
typedef struct {
  const ptx_variable_t *variable;
  int64_t offset;
  bool is_value; /* the 8 bytes at that offset in a parameter, rather than its address */
} ptx_root_t;

/* A set of roots. The last bit stands for a pointer that was loaded, and the one before for any. */
enum {
  PTX_ORIGIN_WORDS = 4,
  PTX_LOADED = 64 * PTX_ORIGIN_WORDS - 1,
  PTX_ANY_ROOT = PTX_LOADED - 1
};
typedef struct {
  uint64_t roots[PTX_ORIGIN_WORDS];
  ptx_space_t space;
  bool is_written, is_tensor_map;
} ptx_origin_t;

typedef struct {
  bool is_linked;
  uint32_t start; /* its first instruction */
  uint32_t first_slot, end_slot;
} ptx_routine_t;

struct ptx_kernel {
  model_kernel_t model; /* first, so that a pointer to it is one to the whole */
  const ptx_module_t *module;
  const ptx_function_t *function;
  ptx_options_t options;

  LIST(ptx_instruction_t) code;
  LIST(ptx_word_t *) word_blocks;
  ptx_routine_t *routines; /* by each function's index */
  uint32_t slot_count;
  uint32_t *constants;
  int64_t stack_bytes; /* of each thread */
  bool needs_spare_stack;

  model_site_t *sites;
  LIST(model_shared_buffer_t) shared_buffers;
  map_t shared_offsets; /* of each variable, plus 1 */
  int64_t static_shared_bytes;
  LIST(ptx_root_t) roots;
  LIST(ptx_origin_t) origins;
  model_resources_t resources; /* all 0 until a profile has asked */
};

#endif
