// Any index may be past the table.
func.func @gather(%table: tensor<8xf32>, %at: tensor<4xi32>) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %picked = linalg.map ins(%at : tensor<4xi32>) outs(%empty : tensor<4xf32>) (%i: i32, %unused: f32) {
    %index = arith.index_cast %i : i32 to index
    %value = tensor.extract %table[%index] : tensor<8xf32>
    linalg.yield %value : f32
  }
  return %picked : tensor<4xf32>
}
