func.func @f(%arg0: i16, %arg1: i8, %arg2: i8, %arg3: i16) -> i16 {
  %c127_i8 = arith.constant 127 : i8
  %0 = scf.for %arg4 = %arg1 to %arg2 step %c127_i8 iter_args(%arg5 = %arg0) -> (i16)  : i8 {
    scf.yield %arg3 : i16
  }
  return %0 : i16
}
