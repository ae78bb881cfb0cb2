func.func @f(%arg0: f32, %arg1: f32) -> f32 {
  %c3_i8 = arith.constant 3 : i8
  %c-128_i8 = arith.constant -128 : i8
  %c127_i8 = arith.constant 127 : i8
  %0 = scf.for %arg2 = %c3_i8 to %c-128_i8 step %c127_i8 iter_args(%arg3 = %arg1) -> (f32)  : i8 {
    scf.yield %arg0 : f32
  }
  return %0 : f32
}
