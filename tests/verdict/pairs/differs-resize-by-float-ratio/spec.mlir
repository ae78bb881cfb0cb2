// The plain version.
func.func @kernel(%arg0: tensor<?xf32>, %arg1: tensor<?xf32>) -> (tensor<?xf32>) {
  %v1 = arith.constant 0 : index
  %v2 = tensor.dim %arg1, %v1 : tensor<?xf32>
  %v18 = tensor.empty(%v2) : tensor<?xf32>
  %v20 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      outs(%v18 : tensor<?xf32>) {
  ^bb0(%v19: f32):
    %v3 = linalg.index 0 : index
    %v4 = arith.constant 0 : index
    %v5 = tensor.dim %arg0, %v4 : tensor<?xf32>
    %v6 = arith.muli %v3, %v5 : index
    %v7 = arith.constant 0 : index
    %v8 = tensor.dim %arg1, %v7 : tensor<?xf32>
    %v9 = arith.divsi %v6, %v8 : index
    %v10 = arith.constant 0 : index
    %v11 = tensor.dim %arg0, %v10 : tensor<?xf32>
    %v12 = arith.constant 1 : index
    %v13 = arith.subi %v11, %v12 : index
    %v14 = arith.minsi %v9, %v13 : index
    %v15 = tensor.extract %arg0[%v14] : tensor<?xf32>
    %v16 = tensor.extract %arg1[%v3] : tensor<?xf32>
    %v17 = arith.addf %v15, %v16 : f32
    linalg.yield %v17 : f32
  } -> (tensor<?xf32>)
  return %v20 : tensor<?xf32>
}
