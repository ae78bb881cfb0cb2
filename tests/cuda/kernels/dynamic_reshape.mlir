func.func @pairs(%x: tensor<?xf32>) -> tensor<?x2xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %size = tensor.dim %x, %c0 : tensor<?xf32>
  %rows = arith.divui %size, %c2 : index
  %shape = tensor.from_elements %rows, %c2 : tensor<2xindex>
  %pairs = tensor.reshape %x(%shape) : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x2xf32>
  %negated = arith.negf %pairs : tensor<?x2xf32>
  return %negated : tensor<?x2xf32>
}
