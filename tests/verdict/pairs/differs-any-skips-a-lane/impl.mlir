// Bug: any() skips column 77.
func.func @kernel(%arg0: tensor<4x200xi1>) -> (tensor<4xi1>) {
  %v14 = tensor.empty() : tensor<4xi1>
  %v16 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      outs(%v14 : tensor<4xi1>) {
  ^bb0(%v15: i1):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0 : i1
    %v3 = arith.constant 0 : index
    %v4 = arith.constant 200 : index
    %v5 = arith.constant 1 : index
    %v13 = scf.for %v6 = %v3 to %v4 step %v5 iter_args(%v7 = %v2) -> (i1) {
      %v8 = tensor.extract %arg0[%v1, %v6] : tensor<4x200xi1>
      %v9 = arith.constant 77 : index
      %v10 = arith.cmpi ne, %v6, %v9 : index
      %v11 = arith.andi %v8, %v10 : i1
      %v12 = arith.ori %v7, %v11 : i1
      scf.yield %v12 : i1
    }
    linalg.yield %v13 : i1
  } -> (tensor<4xi1>)
  return %v16 : tensor<4xi1>
}
