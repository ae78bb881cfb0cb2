// Bug: a matmul of two terms rounds its products and its sum to bf16.
func.func @kernel(%v1: tensor<32x2xbf16>, %v2: tensor<2x32xbf16>) -> tensor<32x32xbf16> {
  %v3_c = arith.constant 0.00000000000000000e+00 : bf16
  %v3_e = tensor.empty() : tensor<32x32xbf16>
  %v3 = linalg.fill ins(%v3_c : bf16) outs(%v3_e : tensor<32x32xbf16>) -> tensor<32x32xbf16>
  %v4 = linalg.matmul ins(%v1, %v2 : tensor<32x2xbf16>, tensor<2x32xbf16>) outs(%v3 : tensor<32x32xbf16>) -> tensor<32x32xbf16>
  return %v4 : tensor<32x32xbf16>
}
