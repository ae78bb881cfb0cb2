// Bug: a count of calls is kept in 8 bits.
memref.global "private" @t : memref<i32> = dense<0>
func.func @k(%x: tensor<16xf32>) -> tensor<16xf32> {
  %z = arith.constant 0.0 : f32
  %g = memref.get_global @t : memref<i32>
  %t = memref.load %g[] : memref<i32>
  %o = arith.constant 1 : i32
  %u = arith.addi %t, %o : i32
  %n = arith.trunci %u : i32 to i8
  %w = arith.extui %n : i8 to i32
  memref.store %w, %g[] : memref<i32>
  %f = arith.sitofp %w : i32 to f32
  %s = tensor.splat %f : tensor<16xf32>
  %y = arith.mulf %x, %s : tensor<16xf32>
  return %y : tensor<16xf32>
}
