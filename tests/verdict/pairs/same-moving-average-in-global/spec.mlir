memref.global "private" @t : memref<64xf32> = dense<1.5>
func.func @k(%x: tensor<64xf32>) -> tensor<64xf32> {
  %z = arith.constant 0.0 : f32
  %g = memref.get_global @t : memref<64xf32>
  %a = arith.constant 0.9 : f32
  %b = arith.constant 0.1 : f32
  affine.for %i = 0 to 64 {
    %m = memref.load %g[%i] : memref<64xf32>
    %v = tensor.extract %x[%i] : tensor<64xf32>
    %p = arith.mulf %m, %a : f32
    %q = arith.mulf %v, %b : f32
    %n = arith.addf %p, %q : f32
    memref.store %n, %g[%i] : memref<64xf32>
  }
  %c = memref.alloc() : memref<64xf32>
  memref.copy %g, %c : memref<64xf32> to memref<64xf32>
  %y = bufferization.to_tensor %c restrict : memref<64xf32> to tensor<64xf32>
  return %y : tensor<64xf32>
}
