module {
  func.func @main(%arg0: tensor<2048x16x24xf32>, %arg1: tensor<2048x24x16xf32>) -> tensor<2048x16x16xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %0 = tensor.empty() : tensor<2048x16x16xf32>
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2048x16x16xf32>) -> tensor<2048x16x16xf32>
    %2 = linalg.batch_matmul ins(%arg0, %arg1 : tensor<2048x16x24xf32>, tensor<2048x24x16xf32>) outs(%1 : tensor<2048x16x16xf32>) -> tensor<2048x16x16xf32>
    return %2 : tensor<2048x16x16xf32>
  }
}
