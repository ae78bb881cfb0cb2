// RUN: mlir-opt %s --affine-loop-fusion
// With %arg0 = [0, 0], %arg1 = [0, 0]:
// Before the pass, argument 1 at [0] is 0. After it, 1.
func.func @fuzzed(%arg0: memref<2xbf16>, %arg1: memref<2xbf16>) {
  %cst = arith.constant 1.000000e+00 : bf16
  affine.for %arg2 = 0 to 2 {
    affine.store %cst, %arg1[%arg2] : memref<2xbf16>
  }
  %subview = memref.subview %arg1[0] [2] [1] : memref<2xbf16> to memref<2xbf16, strided<[1]>>
  memref.copy %arg0, %subview : memref<2xbf16> to memref<2xbf16, strided<[1]>>
  affine.for %arg2 = 0 to 2 {
    %0 = affine.load %arg1[%arg2] : memref<2xbf16>
  }
  return
}
