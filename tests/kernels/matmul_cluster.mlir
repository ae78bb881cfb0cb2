// Enough tiles for clusters that share B, with a block whose rows are all past the edge.
// CHECK: => tensor-core
func.func @matmul(%a: tensor<520x8xf16>, %b: tensor<8x6920xf16>) -> tensor<520x6920xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<520x6920xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<520x6920xf32>) -> tensor<520x6920xf32>
  %c = linalg.matmul ins(%a, %b : tensor<520x8xf16>, tensor<8x6920xf16>) outs(%zeros : tensor<520x6920xf32>) -> tensor<520x6920xf32>
  return %c : tensor<520x6920xf32>
}
