func.func @f(%x: i32, %seven: i32, %which: index) -> (tensor<4xi32>, tensor<4xi32>) {
  %c0 = arith.constant 0 : index
  %filled = tensor.splat %seven : tensor<4xi32>
  %other = tensor.splat %x : tensor<4xi32>
  %r:2 = scf.index_switch %which -> tensor<4xi32>, tensor<4xi32>
  case -1 { scf.yield %filled, %filled : tensor<4xi32>, tensor<4xi32> }
  default { scf.yield %other, %other : tensor<4xi32>, tensor<4xi32> }
  %changed = tensor.insert %seven into %r#0[%c0] : tensor<4xi32>
  return %changed, %r#1 : tensor<4xi32>, tensor<4xi32>
}
