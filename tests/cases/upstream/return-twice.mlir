func.func private @twice(%x: i32) -> (tensor<4xi32>, tensor<4xi32>) attributes {no_inline} {
  %all = tensor.splat %x : tensor<4xi32>
  return %all, %all : tensor<4xi32>, tensor<4xi32>
}

func.func @f(%x: i32, %y: i32) -> (tensor<4xi32>, tensor<4xi32>) {
  %c0 = arith.constant 0 : index
  %r:2 = call @twice(%x) : (i32) -> (tensor<4xi32>, tensor<4xi32>)
  %changed = tensor.insert %y into %r#0[%c0] : tensor<4xi32>
  return %changed, %r#1 : tensor<4xi32>, tensor<4xi32>
}
