func.func @f(%x: tensor<4x4xi32>) -> tensor<4xi32> {
  %shape = arith.constant dense<[4]> : tensor<1xindex>
  %slice = tensor.extract_slice %x[1, 1] [2, 2] [1, 1] : tensor<4x4xi32> to tensor<2x2xi32>
  %unranked = tensor.cast %slice : tensor<2x2xi32> to tensor<*xi32>
  %r = tensor.reshape %unranked(%shape) : (tensor<*xi32>, tensor<1xindex>) -> tensor<4xi32>
  return %r : tensor<4xi32>
}
