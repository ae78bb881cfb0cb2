/* What matmul.c and panels.c share. */
#ifndef LOCKSTEP_REF_MATMUL_H
#define LOCKSTEP_REF_MATMUL_H

#include "ref/tune/tune.h"

enum { ROWS, COLUMNS };

typedef struct {
  const nest_t *nest;
  const contraction_t *contraction;
  int lanes;         /* of a vector */
  int panel[2];      /* a tile's rows, and its columns, which are whole vectors */
  MlirValue size[2]; /* all the rows and columns */
  point_t batch;
  MlirValue first_term, terms; /* of the block in hand */
  MlirValue pitch;             /* room for any block's terms, in whole vectors */
  /* A panel of rows is [row][pitch], and the panels of columns are [panel][pitch][column]. */
  MlirValue packed[2];
} matmul_t;

/* The memory that holds the left factors as a panel would, or NULL if they have to be packed. */
const access_t *ref_rows_in_place(const matmul_t *m);
void panels_allocate(builder_t *b, matmul_t *m, MlirValue columns);
/* The nth row or column from `first` on. Past the end, `first` stands in. */
MlirValue ref_nth_in_panel(builder_t *b, const matmul_t *m, int side, MlirValue first, MlirValue n);
void panels_pack_rows(builder_t *b, const matmul_t *m, MlirValue top);
void panels_pack_columns(builder_t *b, const matmul_t *m, MlirValue left, MlirValue count);
/* Whether every packed f32 is 0, or so far from the ends of its range that a product of two is
 * normal. */
MlirValue ref_rows_are_moderate(builder_t *b, const matmul_t *m);
MlirValue ref_columns_are_moderate(builder_t *b, const matmul_t *m, MlirValue count);

#endif
