func.func @f(%x: tensor<1xi32>, %v: i32) -> tensor<4xi32> {
  %start = tensor.splat %v : tensor<4xi32>
  %r = scf.forall (%i) in (2) shared_outs(%out = %start) -> tensor<4xi32> {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %x into %out[%i] [1] [1] : tensor<1xi32> into tensor<4xi32>
    }
  }
  return %r : tensor<4xi32>
}
