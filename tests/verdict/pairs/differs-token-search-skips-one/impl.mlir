// Bug: a search for an id skips the first column of the second tile.
func.func @kernel(%arg0: tensor<2x512xi32>) -> (tensor<2xi1>) {
  %v16 = tensor.empty() : tensor<2xi1>
  %v18 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      outs(%v16 : tensor<2xi1>) {
  ^bb0(%v17: i1):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0 : i1
    %v3 = arith.constant 0 : index
    %v4 = arith.constant 512 : index
    %v5 = arith.constant 1 : index
    %v15 = scf.for %v6 = %v3 to %v4 step %v5 iter_args(%v7 = %v2) -> (i1) {
      %v8 = tensor.extract %arg0[%v1, %v6] : tensor<2x512xi32>
      %v9 = arith.constant 32000 : i32
      %v10 = arith.cmpi eq, %v8, %v9 : i32
      %v11 = arith.constant 256 : index
      %v12 = arith.cmpi ne, %v6, %v11 : index
      %v13 = arith.andi %v10, %v12 : i1
      %v14 = arith.ori %v7, %v13 : i1
      scf.yield %v14 : i1
    }
    linalg.yield %v15 : i1
  } -> (tensor<2xi1>)
  return %v18 : tensor<2xi1>
}
