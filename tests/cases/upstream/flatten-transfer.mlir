// RUN: mlir-opt %s --flatten-memref
func.func @fuzzed(%arg0: memref<1x1xf32>, %arg1: memref<1x1xf32>) {
  %c0 = arith.constant 0 : index
  %cst = arith.constant 0.000000e+00 : f32
  %0 = vector.transfer_read %arg0[%c0, %c0], %cst {in_bounds = [true, true]} : memref<1x1xf32>, vector<1x1xf32>
  vector.transfer_write %0, %arg1[%c0, %c0] {in_bounds = [true, true]} : vector<1x1xf32>, memref<1x1xf32>
  return
}
