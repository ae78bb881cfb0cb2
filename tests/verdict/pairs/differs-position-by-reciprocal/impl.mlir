// Bug: a position is divided by way of a float reciprocal. Shown by: a width of 41.
func.func @kernel(%arg0: tensor<?x?xi32>) -> tensor<?x?xi32> {
  %v1 = arith.constant 0 : index
  %v2 = tensor.dim %arg0, %v1 : tensor<?x?xi32>
  %v3 = arith.constant 1 : index
  %v4 = tensor.dim %arg0, %v3 : tensor<?x?xi32>
  %v24 = tensor.empty(%v2, %v4) : tensor<?x?xi32>
  %v23 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} outs(%v24 : tensor<?x?xi32>) {
  ^bb0(%v25: i32):
    %v5 = linalg.index 0 : index
    %v6 = linalg.index 1 : index
    %v7 = arith.constant 1 : index
    %v8 = tensor.dim %arg0, %v7 : tensor<?x?xi32>
    %v9 = arith.muli %v5, %v8 : index
    %v10 = arith.addi %v9, %v6 : index
    %v11 = arith.constant 1 : index
    %v12 = tensor.dim %arg0, %v11 : tensor<?x?xi32>
    %v13 = tensor.extract %arg0[%v5, %v6] : tensor<?x?xi32>
    %v14 = arith.index_cast %v10 : index to i32
    %v15 = arith.sitofp %v14 : i32 to f32
    %v16 = arith.index_cast %v12 : index to i32
    %v17 = arith.sitofp %v16 : i32 to f32
    %v18 = arith.constant 1.0 : f32
    %v19 = arith.divf %v18, %v17 : f32
    %v20 = arith.mulf %v15, %v19 : f32
    %v21 = arith.fptosi %v20 : f32 to i32
    %v22 = arith.addi %v13, %v21 : i32
    linalg.yield %v22 : i32
  } -> tensor<?x?xi32>
  return %v23 : tensor<?x?xi32>
}
