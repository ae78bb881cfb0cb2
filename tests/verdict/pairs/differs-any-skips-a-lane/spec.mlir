// The plain version.
func.func @kernel(%arg0: tensor<4x200xi1>) -> (tensor<4xi1>) {
  %v11 = tensor.empty() : tensor<4xi1>
  %v13 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      outs(%v11 : tensor<4xi1>) {
  ^bb0(%v12: i1):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0 : i1
    %v3 = arith.constant 0 : index
    %v4 = arith.constant 200 : index
    %v5 = arith.constant 1 : index
    %v10 = scf.for %v6 = %v3 to %v4 step %v5 iter_args(%v7 = %v2) -> (i1) {
      %v8 = tensor.extract %arg0[%v1, %v6] : tensor<4x200xi1>
      %v9 = arith.ori %v7, %v8 : i1
      scf.yield %v9 : i1
    }
    linalg.yield %v10 : i1
  } -> (tensor<4xi1>)
  return %v13 : tensor<4xi1>
}
