func.func @f(%x: i64) -> i64 {
  %most = arith.constant 63 : i64
  %four = arith.constant 4 : i64
  %by = arith.andi %x, %most : i64
  %r = arith.shrsi %four, %by : i64
  return %r : i64
}
