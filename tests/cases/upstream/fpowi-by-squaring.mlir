func.func @f() -> (f16, f16) {
  %ten = arith.constant 10.0 : f16
  %near_one = arith.constant 1.001 : f16
  %negative = arith.constant -5 : i32
  %large = arith.constant 1000 : i32
  %small = math.fpowi %ten, %negative : f16, i32
  %grown = math.fpowi %near_one, %large : f16, i32
  return %small, %grown : f16, f16
}
