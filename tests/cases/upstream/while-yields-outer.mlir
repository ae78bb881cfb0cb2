func.func @f(%x: tensor<4xi32>, %y: tensor<4xi32>) -> tensor<4xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %seven = arith.constant 7 : i32
  %empty = tensor.empty() : tensor<4xi32>
  %outer = linalg.add ins(%x, %y : tensor<4xi32>, tensor<4xi32>) outs(%empty : tensor<4xi32>) -> tensor<4xi32>
  %last, %r = scf.while (%i = %c0, %a = %x) : (index, tensor<4xi32>) -> (index, tensor<4xi32>) {
    %more = arith.cmpi ult, %i, %c3 : index
    %changed = tensor.insert %seven into %a[%i] : tensor<4xi32>
    scf.condition(%more) %i, %changed : index, tensor<4xi32>
  } do {
  ^bb0(%i: index, %unused: tensor<4xi32>):
    %next = arith.addi %i, %c1 : index
    scf.yield %next, %outer : index, tensor<4xi32>
  }
  return %r : tensor<4xi32>
}
