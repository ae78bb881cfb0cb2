// RUN: mlir-opt %s --affine-super-vectorize=virtual-vector-size=4
func.func @fuzzed(%arg0: i32, %arg1: memref<1x2x2x2xi32>) {
  %c0 = arith.constant 0 : index
  affine.for %arg2 = 0 to 1 {
    affine.store %arg0, %arg1[%c0, %c0, %c0, %c0] : memref<1x2x2x2xi32>
  }
  return
}
