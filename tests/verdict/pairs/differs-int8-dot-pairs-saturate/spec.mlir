func.func @kernel(%arg0: tensor<8x64xi8>, %arg1: tensor<8x64xi8>) -> tensor<8xi32> {
  %v26 = tensor.empty() : tensor<8xi32>
  %v25 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%v26 : tensor<8xi32>) {
  ^bb0(%v27: i32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0 : i32
    %v3 = arith.constant 0 : index
    %v4 = arith.constant 64 : index
    %v5 = arith.constant 2 : index
    %v8 = scf.for %v6 = %v3 to %v4 step %v5 iter_args(%v7 = %v2) -> (i32) {
      %v9 = tensor.extract %arg0[%v1, %v6] : tensor<8x64xi8>
      %v10 = arith.extsi %v9 : i8 to i32
      %v11 = tensor.extract %arg1[%v1, %v6] : tensor<8x64xi8>
      %v12 = arith.extsi %v11 : i8 to i32
      %v13 = arith.muli %v10, %v12 : i32
      %v14 = arith.constant 1 : index
      %v15 = arith.addi %v6, %v14 : index
      %v16 = tensor.extract %arg0[%v1, %v15] : tensor<8x64xi8>
      %v17 = arith.extsi %v16 : i8 to i32
      %v18 = arith.constant 1 : index
      %v19 = arith.addi %v6, %v18 : index
      %v20 = tensor.extract %arg1[%v1, %v19] : tensor<8x64xi8>
      %v21 = arith.extsi %v20 : i8 to i32
      %v22 = arith.muli %v17, %v21 : i32
      %v23 = arith.addi %v13, %v22 : i32
      %v24 = arith.addi %v7, %v23 : i32
      scf.yield %v24 : i32
    }
    linalg.yield %v8 : i32
  } -> tensor<8xi32>
  return %v25 : tensor<8xi32>
}
