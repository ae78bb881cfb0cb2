// One tile and many terms, so several blocks share the sum.
func.func @product(%a: tensor<8x1536xf16>, %b: tensor<1536x8xf16>, %c: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %d = linalg.matmul ins(%a, %b : tensor<8x1536xf16>, tensor<1536x8xf16>) outs(%c : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %d : tensor<8x8xf32>
}
