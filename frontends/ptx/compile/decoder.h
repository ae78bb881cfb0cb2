/* Turns one statement into an instruction. An opcode's decoder takes the modifiers and operands
 * that it knows. If any is left over, the statement is refused, so a form is never half understood.
 * An error leaves by a longjmp. */
#ifndef LOCKSTEP_PTX_DECODER_H
#define LOCKSTEP_PTX_DECODER_H

#include "frontends/ptx/run/warp.h"

#include <setjmp.h>

typedef struct ptx_decoder ptx_decoder_t;

typedef struct ptx_opcode ptx_opcode_t;
struct ptx_opcode {
  const char *name;
  void (*decode)(ptx_decoder_t *d, const ptx_opcode_t *opcode);
  /* For decoders that serve several opcodes. */
  ptx_evaluate_t evaluate;
  int operand_count;
  const char *types;
};

/* Each ends with a NULL name. A name may be several, with spaces between. */
extern const ptx_opcode_t ptx_integer_opcodes[], ptx_bit_opcodes[], ptx_float_opcodes[],
    ptx_comparison_opcodes[], ptx_conversion_opcodes[], ptx_move_opcodes[], ptx_memory_opcodes[],
    ptx_atomic_opcodes[], ptx_control_opcodes[], ptx_call_opcodes[], ptx_collective_opcodes[],
    ptx_barrier_opcodes[], ptx_mbarrier_opcodes[], ptx_copy_opcodes[], ptx_tensor_map_opcodes[],
    ptx_matrix_opcodes[], ptx_wgmma_opcodes[];

/* An instruction whose words and site are still indices, since their lists grow. */
typedef struct {
  ptx_instruction_t instruction;
  uint32_t first_word;
  model_site_t site;
} ptx_draft_t;
typedef LIST(ptx_draft_t) ptx_draft_list_t;
typedef LIST(ptx_word_t) ptx_word_list_t;

/* One function. */
typedef struct {
  const ptx_function_t *function;
  ptx_draft_list_t drafts;
  ptx_word_list_t words;
  uint32_t word_count; /* of its own numbers */
} ptx_unit_t;

enum { PTX_MOST_MODIFIERS = 24 };

struct ptx_decoder {
  ptx_kernel_t *kernel;
  jmp_buf escape;
  lockstep_status_t status;
  lockstep_error_t *error;
  LIST(ptx_unit_t) units; /* in the order that they were found */
  LIST(uint32_t) constants;
  map_t constant_numbers, opcodes, shortcuts;
  int64_t dynamic_alignment; /* of shared memory */

  /* The function. */
  size_t unit;
  const ptx_function_t *function;
  LIST(uint32_t) first_numbers; /* of each register's words */
  LIST(uint32_t) starts;        /* each statement's first instruction */
  ptx_word_t carry;

  /* The statement. */
  const ptx_statement_t *statement;
  text_t mnemonic;
  const char *modifiers[PTX_MOST_MODIFIERS]; /* NULL once taken */
  size_t modifier_count;
  uint32_t operands_taken;
  bool allows_wider; /* registers may have more bits than the type */
  ptx_instruction_t in;
  model_site_t site;
  ptx_word_list_t results, operands;
  struct ptx_widening {
    ptx_word_t low;
    bool is_signed;
  } widenings[8]; /* the results that lie in a register of 64 bits */
  size_t widening_count;
};

/* ---- decoder.c ---- */

void ptx_decode_unit(ptx_decoder_t *d, size_t unit);
/* Has the function decoded in its turn. */
void ptx_link(ptx_decoder_t *d, const ptx_function_t *function);

_Noreturn void ptx_invalid(ptx_decoder_t *d, const char *format, ...) PRINTF_LIKE(2);
/* `what` may be NULL, for the statement's form as a whole. */
_Noreturn void ptx_lacks(ptx_decoder_t *d, const char *what);

bool ptx_take(ptx_decoder_t *d, const char *modifier);
/* The position among `choices` of the first modifier that is one of them, or -1. */
int ptx_take_any(ptx_decoder_t *d, const char *choices);
int ptx_take_one(ptx_decoder_t *d, const char *choices);             /* there must be one */
const char *ptx_take_prefixed(ptx_decoder_t *d, const char *prefix); /* its rest, or NULL */
/* The next modifier that is a type, which must be one of `allowed`. */
ptx_type_t ptx_take_type(ptx_decoder_t *d, const char *allowed);
ptx_space_t ptx_take_space(ptx_decoder_t *d); /* the next; generic if there is none */
/* Into the site. */
void ptx_take_order(ptx_decoder_t *d, model_order_t order, model_scope_t scope);
/* .sync.aligned, of an instruction that all the lanes of a warp take together. */
void ptx_take_aligned(ptx_decoder_t *d);
/* Returns whether one of them comes with an operand. */
bool ptx_take_cache_hints(ptx_decoder_t *d);

/* An instruction of its own, before the statement's, and without its guard. It is valid until the
 * next one. */
ptx_instruction_t *ptx_emit(ptx_decoder_t *d, ptx_step_t step, const ptx_word_t *words,
                            int result_count, int word_count);

/* For a statement that is two instructions: ends the first, and begins the second. */
void ptx_end_instruction(ptx_decoder_t *d);

/* ---- operands.c ---- */

static inline int ptx_words_of(ptx_type_t type) { return (ptx_bits(type) + 31) / 32; }
ptx_word_t ptx_new_word(ptx_decoder_t *d);
ptx_word_t ptx_constant_word(ptx_decoder_t *d, uint32_t value);
int32_t ptx_root_number(ptx_decoder_t *d, ptx_root_t root);

const ptx_operand_t *ptx_peek_operand(const ptx_decoder_t *d); /* NULL past the last */
const ptx_operand_t *ptx_next(ptx_decoder_t *d);
const ptx_operand_t *ptx_part(const ptx_decoder_t *d, const ptx_operand_t *operand, uint32_t part);
int64_t ptx_next_constant(ptx_decoder_t *d, int64_t least, int64_t most);
ptx_type_t ptx_register_type(const ptx_decoder_t *d, const ptx_operand_t *operand);

/* These add an operand's words to the instruction. */
void ptx_write(ptx_decoder_t *d, const ptx_operand_t *operand, ptx_type_t type);
void ptx_read(ptx_decoder_t *d, const ptx_operand_t *operand, ptx_type_t type);
void ptx_read_constant(ptx_decoder_t *d, uint32_t value);
static inline void ptx_write_next(ptx_decoder_t *d, ptx_type_t type) {
  ptx_write(d, ptx_next(d), type);
}
static inline void ptx_read_next(ptx_decoder_t *d, ptx_type_t type) {
  ptx_read(d, ptx_next(d), type);
}
/* `a`, or `a|p`. There is a word for `p` either way. */
void ptx_write_pair(ptx_decoder_t *d, ptx_type_t type);
/* A single one needs no braces. */
void ptx_write_vector(ptx_decoder_t *d, const ptx_operand_t *operand, ptx_type_t type, int count);
void ptx_read_vector(ptx_decoder_t *d, const ptx_operand_t *operand, ptx_type_t type, int count);
/* Returns the operand, whose further parts are the caller's. */
const ptx_operand_t *ptx_read_address(ptx_decoder_t *d, ptx_space_t space, bool is_written);
/* The operands so far must be defined, and the step sees to the rest. */
void ptx_check_operands_so_far(ptx_decoder_t *d);

/* ---- instructions/arithmetic.c: instructions that each lane evaluates by itself ---- */

#define PTX_EVALUATE(name)                                                                         \
  static uint64_t name(const ptx_arithmetic_t *op __attribute__((unused)), uint64_t *x)

/* Returns the instruction's arithmetic, for the caller to go on with. */
ptx_arithmetic_t *ptx_begin_arithmetic(ptx_decoder_t *d, ptx_evaluate_t evaluate, ptx_type_t type);
/* Each takes the statement's next operand. */
void ptx_arithmetic_result(ptx_decoder_t *d, ptx_type_t type);
void ptx_arithmetic_operands(ptx_decoder_t *d, ptx_type_t type, int count);
/* For a word that the caller has added itself. */
void ptx_arithmetic_note_words(ptx_decoder_t *d);
/* Decodes an opcode whose result and operands all have its one type. */
void ptx_decode_uniform(ptx_decoder_t *d, const ptx_opcode_t *opcode);

/* ---- instructions/shortcuts.c ---- */

typedef struct {
  const char *mnemonics;
  ptx_step_t step;
  int word_count;
} ptx_shortcut_t;
extern const ptx_shortcut_t ptx_shortcuts[]; /* ends with NULL */

/* ---- Steps that other decoders emit ---- */

PTX_STEP(ptx_step_copy);   /* word by word */
PTX_STEP(ptx_step_not);    /* of one word */
PTX_STEP(ptx_step_equal);  /* of two words */
PTX_STEP(ptx_step_widen);  /* the upper word from the lower; choice: whether it is signed */
PTX_STEP(ptx_step_shared); /* the address of offset `number` in the block's shared memory */
PTX_STEP(ptx_step_frame);  /* the same in the thread's frame */
PTX_STEP(ptx_step_exit);
/* Emits what reads a special register into two words. False if there is none of that name. */
bool ptx_emit_special(ptx_decoder_t *d, const char *name, const ptx_word_t *words);
/* The bits of %tid.x that the instruction reads, in a block that is one row; or 0. */
uint32_t ptx_thread_number_mask(const ptx_instruction_t *in);
bool ptx_is_shuffle(const ptx_instruction_t *in); /* then its `choice` is a model_shuffle_t */
void ptx_decode_async_store(ptx_decoder_t *d, bool reduces);
void ptx_decode_warp_barrier(ptx_decoder_t *d);
/* False if the model supplies no function of that name and signature. */
bool ptx_decode_library_call(ptx_decoder_t *d, const ptx_function_t *callee);
/* Returns the address of a call's argument or result in the lane's stack. */
char *ptx_call_slot(const ptx_warp_t *w, const ptx_call_t *call, uint32_t lane, uint32_t operand);
/* After an access that is not weak, of which `writers` have written. */
void ptx_finish_atomic(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes,
                       const uintptr_t *addresses, uint32_t writers);
/* Takes the operation of an atomic or a reduction, or returns -1. */
int ptx_take_reduction(ptx_decoder_t *d);
model_element_t ptx_model_element(ptx_type_t type);

/* ---- instructions/matrix.c, for wgmma.c ---- */

void ptx_take_shape(ptx_decoder_t *d, model_product_t *product);
model_format_t ptx_take_format(ptx_decoder_t *d, const char *allowed);
/* Checks that its formats go together, and takes the modifiers that depend on them. */
void ptx_finish_product(ptx_decoder_t *d, model_product_t *product);
bool ptx_take_sparsity(ptx_decoder_t *d);
void ptx_find_planes(const ptx_warp_t *w, const ptx_word_t *words, int count,
                     uint32_t **out_planes);

/* ---- The passes over a decoded function, in order ---- */

void ptx_order_blocks(ptx_unit_t *unit);                             /* layout.c */
void ptx_relax_guesses(ptx_unit_t *unit);                            /* guesses.c */
void ptx_find_origins(ptx_kernel_t *kernel, ptx_unit_t *unit);       /* origins.c */
void ptx_find_spare_loads(const ptx_decoder_t *d, ptx_unit_t *unit); /* spare_loads.c */
/* Returns how many slots it takes, from `first` on. */
uint32_t ptx_assign_slots(ptx_unit_t *unit, uint32_t first); /* slots.c */

/* ---- For a profile ---- */

lockstep_counter_t ptx_unit_of(const char *opcode, const char *mnemonic);     /* units.c */
void ptx_find_resources(const model_kernel_t *model, model_resources_t *out); /* resources.c */

#endif
