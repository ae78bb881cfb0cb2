// Carries one tracked op to tracked_apply in C. An i256 holds a lockstep_tracked_t.
module {
  func.func private @lockstep.tracked_apply(index, i64, i64, i64, f64, i64)

  // Inlined into a loop, the alloca would grow the stack.
  func.func private @lockstep.track(%x: i256, %y: i256, %z: i256, %rule: i64, %precision: i64, %max_exponent: i64) -> i256 attributes {no_inline} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %ulps = arith.constant ${MATH_ULPS} : f64
    %rewrites = arith.constant ${REWRITES} : i64
    %values = memref.alloca() : memref<3xi256>
    memref.store %x, %values[%c0] : memref<3xi256>
    memref.store %y, %values[%c1] : memref<3xi256>
    memref.store %z, %values[%c2] : memref<3xi256>
    %address = memref.extract_aligned_pointer_as_index %values : memref<3xi256> -> index
    func.call @lockstep.tracked_apply(%address, %rule, %precision, %max_exponent, %ulps, %rewrites) : (index, i64, i64, i64, f64, i64) -> ()
    %result = memref.load %values[%c0] : memref<3xi256>
    return %result : i256
  }
}
