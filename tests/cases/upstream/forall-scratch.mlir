func.func @f(%x: tensor<4xi32>, %y: tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>) {
  %r:2 = scf.forall (%i) in (4) shared_outs(%a = %x, %b = %y) -> (tensor<4xi32>, tensor<4xi32>) {
    %part = tensor.extract_slice %b[%i] [1] [1] : tensor<4xi32> to tensor<1xi32>
    %twice = linalg.add ins(%part, %part : tensor<1xi32>, tensor<1xi32>) outs(%part : tensor<1xi32>) -> tensor<1xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %twice into %a[%i] [1] [1] : tensor<1xi32> into tensor<4xi32>
    }
  }
  return %r#0, %r#1 : tensor<4xi32>, tensor<4xi32>
}
