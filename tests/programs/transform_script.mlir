// The code in a nested module, with a script beside it.
// PRINTS: ( 8, 8, 8, 8 )
// KERNELS: contraction
module attributes {transform.with_named_sequence} {
  module @payload {
    func.func @main() {
      %c0 = arith.constant 0 : index
      %pad = arith.constant 0.0 : f32
      %ones = arith.constant dense<[[1.0, 1.0, 1.0, 1.0], [1.0, 1.0, 1.0, 1.0], [1.0, 1.0, 1.0, 1.0], [5.0, 5.0, 5.0, 5.0]]> : tensor<4x4xf32>
      %zeros = arith.constant dense<0.0> : tensor<4x4xf32>
      %c = linalg.matmul ins(%ones, %ones : tensor<4x4xf32>, tensor<4x4xf32>) outs(%zeros : tensor<4x4xf32>) -> tensor<4x4xf32>
      %row = vector.transfer_read %c[%c0, %c0], %pad : tensor<4x4xf32>, vector<4xf32>
      vector.print %row : vector<4xf32>
      return
    }
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_for %matmul tile_sizes [2] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
