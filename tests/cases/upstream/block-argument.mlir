func.func @f(%x: tensor<4xi32>, %seven: i32) -> (tensor<4xi32>, tensor<4xi32>) {
  %c0 = arith.constant 0 : index
  %empty = tensor.empty() : tensor<4xi32>
  %outer = linalg.add ins(%x, %x : tensor<4xi32>, tensor<4xi32>) outs(%empty : tensor<4xi32>) -> tensor<4xi32>
  %false = arith.constant false
  %true = arith.constant true
  cf.br ^next(%true, %outer : i1, tensor<4xi32>)
^next(%again: i1, %passed: tensor<4xi32>):
  cf.cond_br %again, ^next(%false, %passed : i1, tensor<4xi32>), ^done
^done:
  %changed = tensor.insert %seven into %passed[%c0] : tensor<4xi32>
  return %changed, %passed : tensor<4xi32>, tensor<4xi32>
}
