// Bug: a histogram counts in 16 bits.
func.func @kernel(%arg0: tensor<?xi8>) -> (tensor<4xi32>) {
  %v18 = tensor.empty() : tensor<4xi32>
  %v20 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      outs(%v18 : tensor<4xi32>) {
  ^bb0(%v19: i32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0 : index
    %v3 = tensor.dim %arg0, %v2 : tensor<?xi8>
    %v4 = arith.constant 0 : i16
    %v5 = arith.constant 0 : index
    %v6 = arith.constant 1 : index
    %v16 = scf.for %v7 = %v5 to %v3 step %v6 iter_args(%v8 = %v4) -> (i16) {
      %v9 = tensor.extract %arg0[%v7] : tensor<?xi8>
      %v10 = arith.constant 3 : i8
      %v11 = arith.andi %v9, %v10 : i8
      %v12 = arith.index_cast %v11 : i8 to index
      %v13 = arith.cmpi eq, %v12, %v1 : index
      %v14 = arith.extui %v13 : i1 to i16
      %v15 = arith.addi %v8, %v14 : i16
      scf.yield %v15 : i16
    }
    %v17 = arith.extsi %v16 : i16 to i32
    linalg.yield %v17 : i32
  } -> (tensor<4xi32>)
  return %v20 : tensor<4xi32>
}
