func.func private @table() -> tensor<4xi32> attributes {no_inline} {
  %table = arith.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
  return %table : tensor<4xi32>
}

func.func @f(%x: i32) -> (tensor<4xi32>, tensor<4xi32>) {
  %c0 = arith.constant 0 : index
  %first = call @table() : () -> tensor<4xi32>
  %changed = tensor.insert %x into %first[%c0] : tensor<4xi32>
  %second = call @table() : () -> tensor<4xi32>
  return %changed, %second : tensor<4xi32>, tensor<4xi32>
}
