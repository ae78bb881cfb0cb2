func.func @f(%x: tensor<6xi32>, %rounds: i1) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %count = arith.index_castui %rounds : i1 to index
  %start = tensor.cast %x : tensor<6xi32> to tensor<?xi32>
  %last = scf.for %i = %c0 to %count step %c1 iter_args(%t = %start) -> tensor<?xi32> {
    %size = tensor.dim %t, %c0 : tensor<?xi32>
    %fewer = arith.subi %size, %c1 : index
    %head = tensor.extract_slice %t[0] [%fewer] [1] : tensor<?xi32> to tensor<?xi32>
    scf.yield %head : tensor<?xi32>
  }
  %left = tensor.dim %last, %c0 : tensor<?xi32>
  return %left : index
}
