// Eleven steps along k, so the ring of eight stages starts over.
!a = tensor<60x696xf16>
!b = tensor<696x56xf16>
func.func @product(%a: !a, %b: !b, %c: tensor<60x56xf32>) -> tensor<60x56xf32> {
  %d = linalg.matmul ins(%a, %b : !a, !b) outs(%c : tensor<60x56xf32>) -> tensor<60x56xf32>
  return %d : tensor<60x56xf32>
}
