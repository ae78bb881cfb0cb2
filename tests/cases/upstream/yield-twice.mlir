func.func @f(%x: tensor<4xi32>, %y: tensor<4xi32>) -> tensor<4xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %seven = arith.constant 7 : i32
  %r:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%a = %x, %b = %y) -> (tensor<4xi32>, tensor<4xi32>) {
    %changed = tensor.insert %seven into %a[%i] : tensor<4xi32>
    %empty = tensor.empty() : tensor<4xi32>
    %sum = linalg.add ins(%changed, %b : tensor<4xi32>, tensor<4xi32>) outs(%empty : tensor<4xi32>) -> tensor<4xi32>
    scf.yield %sum, %sum : tensor<4xi32>, tensor<4xi32>
  }
  return %r#0 : tensor<4xi32>
}
