func.func @kernel(%arg0: tensor<2x5000xi1>) -> tensor<2xi32> {
  %v13 = tensor.empty() : tensor<2xi32>
  %v12 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%v13 : tensor<2xi32>) {
  ^bb0(%v14: i32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant true
    %v3 = arith.constant 0 : index
    %v4 = arith.constant 5000 : index
    %v5 = arith.constant 1 : index
    %v8 = scf.for %v6 = %v3 to %v4 step %v5 iter_args(%v7 = %v2) -> (i1) {
      %v9 = tensor.extract %arg0[%v1, %v6] : tensor<2x5000xi1>
      %v10 = arith.andi %v7, %v9 : i1
      scf.yield %v10 : i1
    }
    %v11 = arith.extui %v8 : i1 to i32
    linalg.yield %v11 : i32
  } -> tensor<2xi32>
  return %v12 : tensor<2xi32>
}
