func.func @f(%x: tensor<6xi32>, %y: tensor<1xi32>, %again: memref<i1>) -> (index, tensor<6xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %false = arith.constant false
  cf.br ^head(%c0, %x : index, tensor<6xi32>)
^head(%rounds: index, %t: tensor<6xi32>):
  %more = memref.load %again[] : memref<i1>
  cf.cond_br %more, ^body, ^done
^body:
  memref.store %false, %again[] : memref<i1>
  %u = scf.forall (%j) in (6) shared_outs(%out = %x) -> tensor<6xi32> {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %y into %out[%j] [1] [1] : tensor<1xi32> into tensor<6xi32>
    }
  }
  %next = arith.addi %rounds, %c1 : index
  cf.br ^head(%next, %u : index, tensor<6xi32>)
^done:
  return %rounds, %t : index, tensor<6xi32>
}
