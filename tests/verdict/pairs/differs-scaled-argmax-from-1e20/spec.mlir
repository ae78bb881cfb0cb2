// The plain version.
func.func @kernel(%arg0: tensor<?x?xf32>) -> (tensor<?x1xi32>) {
  %v1 = arith.constant 0 : index
  %v2 = tensor.dim %arg0, %v1 : tensor<?x?xf32>
  %v3 = arith.constant 1 : index
  %v4 = tensor.dim %arg0, %v3 : tensor<?x?xf32>
  %v5 = tensor.empty(%v2) : tensor<?x1xf32>
  %v6 = arith.constant 0xFF800000 : f32
  %v7 = linalg.fill ins(%v6 : f32) outs(%v5 : tensor<?x1xf32>) -> tensor<?x1xf32>
  %v8 = tensor.empty(%v2) : tensor<?x1xi32>
  %v9 = arith.constant 0 : i32
  %v10 = linalg.fill ins(%v9 : i32) outs(%v8 : tensor<?x1xi32>) -> tensor<?x1xi32>
  %v21, %v22 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, 0)>, affine_map<(d0, d1) -> (d0, 0)>], iterator_types = ["parallel", "reduction"]}
      ins(%arg0 : tensor<?x?xf32>) outs(%v7, %v10 : tensor<?x1xf32>, tensor<?x1xi32>) {
  ^bb0(%v11: f32, %v12: f32, %v13: i32):
    %v14 = arith.constant 0.125 : f32
    %v15 = arith.mulf %v11, %v14 : f32
    %v16 = arith.maximumf %v15, %v12 : f32
    %v17 = arith.cmpf ogt, %v15, %v12 : f32
    %v18 = linalg.index 1 : index
    %v19 = arith.index_cast %v18 : index to i32
    %v20 = arith.select %v17, %v19, %v13 : i32
    linalg.yield %v16, %v20 : f32, i32
  } -> (tensor<?x1xf32>, tensor<?x1xi32>)
  return %v22 : tensor<?x1xi32>
}
