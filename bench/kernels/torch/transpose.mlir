module {
  func.func @main(%arg0: tensor<2048x1536xf32>) -> tensor<1536x2048xf32> {
    %0 = tensor.empty() : tensor<1536x2048xf32>
    %transposed = linalg.transpose ins(%arg0 : tensor<2048x1536xf32>) outs(%0 : tensor<1536x2048xf32>) permutation = [1, 0] 
    return %transposed : tensor<1536x2048xf32>
  }
}
