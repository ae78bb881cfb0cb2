// Bug: the two halves of a long row leave a gap of one column.
// Shown by: zeros with x[0,2999]=5: 5 against 0.
func.func @kernel(%arg0: tensor<4x6000xf32>) -> (tensor<4xf32>) {
  %v1 = tensor.extract_slice %arg0[0, 0] [4, 2999] [1, 1] : tensor<4x6000xf32> to tensor<4x2999xf32>
  %v2 = tensor.empty() : tensor<4xf32>
  %v3 = arith.constant 0xFF800000 : f32
  %v4 = linalg.fill ins(%v3 : f32) outs(%v2 : tensor<4xf32>) -> tensor<4xf32>
  %v5 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
   ins(%v1 : tensor<4x2999xf32>) outs(%v4 : tensor<4xf32>) {
  ^bb0(%v6: f32, %v7: f32):
    %v8 = arith.maximumf %v7, %v6 : f32
    linalg.yield %v8 : f32
  } -> tensor<4xf32>
  %v9 = tensor.extract_slice %arg0[0, 3000] [4, 3000] [1, 1] : tensor<4x6000xf32> to tensor<4x3000xf32>
  %v10 = tensor.empty() : tensor<4xf32>
  %v11 = arith.constant 0xFF800000 : f32
  %v12 = linalg.fill ins(%v11 : f32) outs(%v10 : tensor<4xf32>) -> tensor<4xf32>
  %v13 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
   ins(%v9 : tensor<4x3000xf32>) outs(%v12 : tensor<4xf32>) {
  ^bb0(%v14: f32, %v15: f32):
    %v16 = arith.maximumf %v15, %v14 : f32
    linalg.yield %v16 : f32
  } -> tensor<4xf32>
  %v17 = tensor.empty() : tensor<4xf32>
  %v18 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
   ins(%v5, %v13 : tensor<4xf32>, tensor<4xf32>) outs(%v17 : tensor<4xf32>) {
  ^bb0(%v19: f32, %v20: f32, %v21: f32):
    %v22 = arith.maximumf %v19, %v20 : f32
    linalg.yield %v22 : f32
  } -> tensor<4xf32>
  return %v18 : tensor<4xf32>
}
