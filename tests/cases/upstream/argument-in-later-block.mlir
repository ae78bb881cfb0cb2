func.func @f(%seven: i32) -> (tensor<4xi32>, tensor<4xi32>) {
  %filled = tensor.splat %seven : tensor<4xi32>
  %r:2 = call @change(%filled) : (tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>)
  return %r#0, %r#1 : tensor<4xi32>, tensor<4xi32>
}
func.func private @change(%t: tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  cf.br ^next
^next:
  %changed = tensor.insert %one into %t[%c0] : tensor<4xi32>
  return %changed, %t : tensor<4xi32>, tensor<4xi32>
}
