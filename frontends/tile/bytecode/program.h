/* A file of Tile IR once it is read: kernels of typed ops, which have all been verified. */
#ifndef LOCKSTEP_TILE_PROGRAM_H
#define LOCKSTEP_TILE_PROGRAM_H

#include "ir/query.h"
#include "support/error.h"

enum { MOST_TILE_RANK = LOCKSTEP_MAX_RANK, MOST_TILE_ELEMENTS = 1 << 24 };
#define TILE_DYNAMIC INT64_MIN /* a tensor view's size or stride that an operand gives */

/* ---- Types ---- */

typedef enum {
  NUMBER_INTEGER,
  NUMBER_FLOAT, /* f16, bf16, f32 and f64, on which there is arithmetic */
  NUMBER_TF32,  /* an f32 whose last 13 bits are 0 */
  NUMBER_SMALL, /* a float of 8 or 4 bits */
} number_kind_t;

typedef struct {
  const char *name;
  int tag; /* in the bytecode */
  number_kind_t kind;
  int bits;
  /* The rest describes a float. */
  int mantissa_bits, bias;
  double largest;
  bool is_unsigned;
  int nan_code, infinity_code; /* of a small one, without the sign; 0 if it has none */
} number_type_t;

/* A truth value takes a byte. */
static inline int bits_in_memory(const number_type_t *number) {
  return number->bits == 1 ? 8 : number->bits;
}

typedef enum {
  TYPE_NUMBER,
  TYPE_POINTER,
  TYPE_TOKEN,
  TYPE_TILE,
  TYPE_TENSOR_VIEW,
  TYPE_GRID_VIEW,   /* a partition view or a strided one: an index counts tiles */
  TYPE_GATHER_VIEW, /* an index counts elements, and one of them is a tile */
  TYPE_FUNCTION,
} tile_type_kind_t;

typedef enum {
  PAD_ZERO,
  PAD_NEGATIVE_ZERO,
  PAD_NAN,
  PAD_INFINITY,
  PAD_NEGATIVE_INFINITY,
  PAD_UNDETERMINED,
} padding_t;

typedef struct tile_type tile_type_t;
typedef struct {
  const tile_type_t **items;
  size_t count;
} tile_types_t;

struct tile_type {
  tile_type_kind_t kind;
  const number_type_t *number; /* of the elements, or of what they point to */
  bool has_pointers;
  int rank;
  int64_t shape[MOST_TILE_RANK];   /* a tensor view's own, and else the tile's */
  int64_t strides[MOST_TILE_RANK]; /* a tensor view's, or a grid view's steps from tile to tile */

  /* A view of tiles. */
  const tile_type_t *tensor;
  int64_t tensor_dim[MOST_TILE_RANK]; /* for each dimension of the tile */
  int64_t sparse_dim;
  padding_t padding;

  tile_types_t parameters; /* a function's */
};

int64_t tile_count(const tile_type_t *tile);
bool tile_same_shape_of_tiles(const tile_type_t *a, const tile_type_t *b);
bool tile_same_type(const tile_type_t *a, const tile_type_t *b);

/* ---- Ops. The enums have the bytecode's values. ---- */

typedef enum {
  ROUND_NEAREST_EVEN,
  ROUND_TO_ZERO,
  ROUND_DOWN,
  ROUND_UP,
  ROUND_APPROXIMATELY,
  ROUND_FULL,
  ROUND_INTEGER_TO_ZERO,
  ROUND_NEAREST_AWAY,
} tile_rounding_t;

typedef enum { ORDER_WEAK, ORDER_RELAXED, ORDER_ACQUIRE, ORDER_RELEASE, ORDER_BOTH } order_t;
typedef enum { SCOPE_BLOCK, SCOPE_DEVICE, SCOPE_SYSTEM } scope_t;
typedef enum { EQUAL, NOT_EQUAL, LESS, LESS_OR_EQUAL, GREATER, GREATER_OR_EQUAL } tile_comparison_t;

typedef enum {
  UPDATE_AND,
  UPDATE_OR,
  UPDATE_XOR,
  UPDATE_ADD,
  UPDATE_ADD_FLOAT,
  UPDATE_MAX,
  UPDATE_MIN,
  UPDATE_MAX_UNSIGNED,
  UPDATE_MIN_UNSIGNED,
  UPDATE_EXCHANGE,
} update_t;

/* The ways in which control may leave a block, other than at its end. Each is a bit. */
enum { EXIT_CONTINUE = 1, EXIT_BREAK = 2, EXIT_RETURN = 4 };

typedef struct {
  const tile_type_t *type;
  size_t serial; /* among its kernel's values */
  int depth;     /* how many loops stand around its definition */
  /* How often an element is asked for. A use in a deeper loop, or by a broadcast, counts twice. */
  int64_t uses;
} tile_value_t;

typedef struct {
  tile_value_t **items;
  size_t count;
} tile_values_t;

/* The bits of one number, or of each element of a tile. */
typedef struct {
  uint64_t *items;
  size_t count;
} constant_t;

typedef struct {
  enum { ASSUME_DIVISIBLE, ASSUME_SAME, ASSUME_BOUNDED } kind;
  /* Along a dimension, each `every` elements count up from a multiple of the divisor. */
  int64_t divisor, every, along;
  int64_t lowest, highest;
} assumption_t;

typedef struct tile_op tile_op_t;
typedef struct {
  tile_values_t arguments;
  tile_op_t *first; /* NULL for an `if` without an else */
} tile_block_t;

struct tile_op {
  const char *name;
  place_t place;
  tile_op_t *next;
  const tile_op_t *parent;
  tile_values_t results, operands;
  tile_block_t blocks[2];
  int exits; /* that lead out of it */

  /* A memory op's. `target` is a view or a tile of pointers. Any may be NULL. */
  tile_value_t *target, *stored, *expected, *mask, *padding, *token;
  tile_values_t indices;
  order_t order;
  scope_t scope;
  update_t update;
  bool reads, writes;

  tile_values_t sizes, strides; /* the dynamic ones of a new tensor view */

  tile_rounding_t rounding;
  tile_comparison_t comparison;
  bool is_signed[2], is_ordered, is_reversed;
  uint64_t flags; /* their meaning is the op's own */
  int64_t dim, count;
  /* A permutation, the sizes of groups of equal elements, or which dimensions are in bounds. */
  int64_t list[MOST_TILE_RANK];
  int list_size;
  const char *text;
  constant_t constant; /* or a reduction's identities */
  assumption_t assumption;
};

static inline bool tile_op_is(const tile_op_t *op, const char *names) {
  return string_is_one_of(op->name, names);
}
static inline const tile_type_t *operand_tile(const tile_op_t *op, size_t i) {
  return op->operands.items[i]->type;
}
static inline const tile_type_t *result_tile(const tile_op_t *op) {
  return op->results.items[0]->type;
}
/* The `for` or `loop` that a `continue` or a `break` belongs to, or whatever stands in its way. */
static inline const tile_op_t *enclosing_loop(const tile_op_t *op) {
  do op = op->parent;
  while (op && tile_op_is(op, "if"));
  return op;
}

/* A piece of a format: literal text, and then at most one conversion, without its length. */
typedef struct {
  size_t literal_size, size;
  char conversion[24]; /* as in "%+08.3f"; empty if there is none */
} format_piece_t;
/* False if the conversion is not one of a number. */
bool tile_read_format_piece(const char *format, format_piece_t *out);

/* ---- Files ---- */

typedef struct {
  const char *name;
  const tile_type_t *type;
  constant_t value;
} tile_global_t;

typedef struct tile_kernel {
  const char *name;
  place_t place;
  tile_block_t body;
  size_t value_count;
} tile_kernel_t;

typedef struct tile_program {
  LIST(tile_kernel_t) kernels;
  LIST(tile_global_t) globals;
  LIST(void *) allocations;
} tile_program_t;

bool tile_is_bytecode(const void *data, size_t size);
/* `data` is borrowed for this call only, and `file` stands for it in messages. */
lockstep_status_t tile_program_read(const void *data, size_t size, const char *file,
                                    int most_nesting, tile_program_t **out,
                                    lockstep_error_t *error);
void tile_program_destroy(tile_program_t *program); /* accepts NULL */
const tile_global_t *tile_find_global(const tile_program_t *program, const char *name);

#endif
