// The plain version.
func.func @kernel(%arg0: tensor<4x512xf32>) -> (tensor<4x1xi32>) {
  %v1 = tensor.empty() : tensor<4x1xf32>
  %v2 = arith.constant 0xFF800000 : f32
  %v3 = linalg.fill ins(%v2 : f32) outs(%v1 : tensor<4x1xf32>) -> tensor<4x1xf32>
  %v4 = tensor.empty() : tensor<4x1xi32>
  %v5 = arith.constant 0 : i32
  %v6 = linalg.fill ins(%v5 : i32) outs(%v4 : tensor<4x1xi32>) -> tensor<4x1xi32>
  %v15, %v16 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, 0)>, affine_map<(d0, d1) -> (d0, 0)>], iterator_types = ["parallel", "reduction"]}
      ins(%arg0 : tensor<4x512xf32>) outs(%v3, %v6 : tensor<4x1xf32>, tensor<4x1xi32>) {
  ^bb0(%v7: f32, %v8: f32, %v9: i32):
    %v10 = arith.maximumf %v7, %v8 : f32
    %v11 = arith.cmpf ogt, %v7, %v8 : f32
    %v12 = linalg.index 1 : index
    %v13 = arith.index_cast %v12 : index to i32
    %v14 = arith.select %v11, %v13, %v9 : i32
    linalg.yield %v10, %v14 : f32, i32
  } -> (tensor<4x1xf32>, tensor<4x1xi32>)
  return %v16 : tensor<4x1xi32>
}
