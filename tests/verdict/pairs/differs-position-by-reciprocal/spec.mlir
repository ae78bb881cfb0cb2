func.func @kernel(%arg0: tensor<?x?xi32>) -> tensor<?x?xi32> {
  %v1 = arith.constant 0 : index
  %v2 = tensor.dim %arg0, %v1 : tensor<?x?xi32>
  %v3 = arith.constant 1 : index
  %v4 = tensor.dim %arg0, %v3 : tensor<?x?xi32>
  %v18 = tensor.empty(%v2, %v4) : tensor<?x?xi32>
  %v17 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} outs(%v18 : tensor<?x?xi32>) {
  ^bb0(%v19: i32):
    %v5 = linalg.index 0 : index
    %v6 = linalg.index 1 : index
    %v7 = arith.constant 1 : index
    %v8 = tensor.dim %arg0, %v7 : tensor<?x?xi32>
    %v9 = arith.muli %v5, %v8 : index
    %v10 = arith.addi %v9, %v6 : index
    %v11 = arith.constant 1 : index
    %v12 = tensor.dim %arg0, %v11 : tensor<?x?xi32>
    %v13 = tensor.extract %arg0[%v5, %v6] : tensor<?x?xi32>
    %v14 = arith.divsi %v10, %v12 : index
    %v15 = arith.index_cast %v14 : index to i32
    %v16 = arith.addi %v13, %v15 : i32
    linalg.yield %v16 : i32
  } -> tensor<?x?xi32>
  return %v17 : tensor<?x?xi32>
}
