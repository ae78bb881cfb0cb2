// RUN: mlir-opt %s --linalg-fold-unit-extent-dims
func.func @fuzzed(%arg0: i32, %arg1: index, %arg2: tensor<2x1x3xi32>) -> tensor<?x1x?xi32> {
  %c0 = arith.constant 0 : index
  %padded = tensor.pad %arg2 low[%c0, 0, %arg1] high[0, 0, 0] {
  ^bb0(%arg3: index, %arg4: index, %arg5: index):
    tensor.yield %arg0 : i32
  } : tensor<2x1x3xi32> to tensor<?x1x?xi32>
  return %padded : tensor<?x1x?xi32>
}
