/* The values of arith.cmpi's `predicate`, in the order of upstream's enum. */
#ifndef LOCKSTEP_IR_PREDICATES_H
#define LOCKSTEP_IR_PREDICATES_H

enum {
  CMPI_EQ,
  CMPI_NE,
  CMPI_SLT,
  CMPI_SLE,
  CMPI_SGT,
  CMPI_SGE,
  CMPI_ULT,
  CMPI_ULE,
  CMPI_UGT,
  CMPI_UGE
};

#endif
