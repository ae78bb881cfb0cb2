func.func @matmul(%a: tensor<4001x2040xf16>, %b: tensor<2040x3000xf16>) -> tensor<4001x3000xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<4001x3000xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<4001x3000xf32>) -> tensor<4001x3000xf32>
  %c = linalg.matmul ins(%a, %b : tensor<4001x2040xf16>, tensor<2040x3000xf16>) outs(%zeros : tensor<4001x3000xf32>) -> tensor<4001x3000xf32>
  return %c : tensor<4001x3000xf32>
}
