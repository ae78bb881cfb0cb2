// Bug: the source index comes from a ratio in f32, which may fall just below a whole number.
func.func @kernel(%arg0: tensor<?xf32>, %arg1: tensor<?xf32>) -> (tensor<?xf32>) {
  %v1 = arith.constant 0 : index
  %v2 = tensor.dim %arg1, %v1 : tensor<?xf32>
  %v26 = tensor.empty(%v2) : tensor<?xf32>
  %v28 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      outs(%v26 : tensor<?xf32>) {
  ^bb0(%v27: f32):
    %v3 = linalg.index 0 : index
    %v4 = arith.index_cast %v3 : index to i64
    %v5 = arith.sitofp %v4 : i64 to f32
    %v6 = arith.constant 0 : index
    %v7 = tensor.dim %arg0, %v6 : tensor<?xf32>
    %v8 = arith.index_cast %v7 : index to i64
    %v9 = arith.sitofp %v8 : i64 to f32
    %v10 = arith.constant 0 : index
    %v11 = tensor.dim %arg1, %v10 : tensor<?xf32>
    %v12 = arith.index_cast %v11 : index to i64
    %v13 = arith.sitofp %v12 : i64 to f32
    %v14 = arith.divf %v9, %v13 : f32
    %v15 = arith.mulf %v5, %v14 : f32
    %v16 = arith.fptosi %v15 : f32 to i64
    %v17 = arith.index_cast %v16 : i64 to index
    %v18 = arith.constant 0 : index
    %v19 = tensor.dim %arg0, %v18 : tensor<?xf32>
    %v20 = arith.constant 1 : index
    %v21 = arith.subi %v19, %v20 : index
    %v22 = arith.minsi %v17, %v21 : index
    %v23 = tensor.extract %arg0[%v22] : tensor<?xf32>
    %v24 = tensor.extract %arg1[%v3] : tensor<?xf32>
    %v25 = arith.addf %v23, %v24 : f32
    linalg.yield %v25 : f32
  } -> (tensor<?xf32>)
  return %v28 : tensor<?xf32>
}
