// The plain version.
func.func @kernel(%arg0: tensor<?xi8>) -> (tensor<4xi32>) {
  %v17 = tensor.empty() : tensor<4xi32>
  %v19 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      outs(%v17 : tensor<4xi32>) {
  ^bb0(%v18: i32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0 : index
    %v3 = tensor.dim %arg0, %v2 : tensor<?xi8>
    %v4 = arith.constant 0 : i32
    %v5 = arith.constant 0 : index
    %v6 = arith.constant 1 : index
    %v16 = scf.for %v7 = %v5 to %v3 step %v6 iter_args(%v8 = %v4) -> (i32) {
      %v9 = tensor.extract %arg0[%v7] : tensor<?xi8>
      %v10 = arith.constant 3 : i8
      %v11 = arith.andi %v9, %v10 : i8
      %v12 = arith.index_cast %v11 : i8 to index
      %v13 = arith.cmpi eq, %v12, %v1 : index
      %v14 = arith.extui %v13 : i1 to i32
      %v15 = arith.addi %v8, %v14 : i32
      scf.yield %v15 : i32
    }
    linalg.yield %v16 : i32
  } -> (tensor<4xi32>)
  return %v19 : tensor<4xi32>
}
