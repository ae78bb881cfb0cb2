// The plain version.
func.func @kernel(%arg0: tensor<4x6000xf32>) -> (tensor<4xf32>) {
  %v1 = tensor.empty() : tensor<4xf32>
  %v2 = arith.constant 0xFF800000 : f32
  %v3 = linalg.fill ins(%v2 : f32) outs(%v1 : tensor<4xf32>) -> tensor<4xf32>
  %v4 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
   ins(%arg0 : tensor<4x6000xf32>) outs(%v3 : tensor<4xf32>) {
  ^bb0(%v5: f32, %v6: f32):
    %v7 = arith.maximumf %v6, %v5 : f32
    linalg.yield %v7 : f32
  } -> tensor<4xf32>
  return %v4 : tensor<4xf32>
}
