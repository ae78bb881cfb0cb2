func.func @f(%x: i64) -> i64 {
  %c64 = arith.constant 64 : i128
  %wide = arith.extui %x : i64 to i128
  %high = arith.shli %wide, %c64 : i128
  %cut = arith.index_cast %high : i128 to index
  %back = arith.index_cast %cut : index to i128
  %down = arith.shrui %back, %c64 : i128
  %low = arith.trunci %down : i128 to i64
  %r = arith.addi %low, %x : i64
  return %r : i64
}
