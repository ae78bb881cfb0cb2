func.func @matmul(%a: tensor<24x40xf32>, %b: tensor<40x20xf32>, %c: tensor<24x20xf32>) -> tensor<24x20xf32> {
  %d = linalg.matmul ins(%a, %b : tensor<24x40xf32>, tensor<40x20xf32>) outs(%c : tensor<24x20xf32>) -> tensor<24x20xf32>
  return %d : tensor<24x20xf32>
}
