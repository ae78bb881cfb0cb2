// The plain version.
func.func @kernel(%arg0: tensor<200x300xbf16>) -> (tensor<f32>) {
  %v1 = tensor.empty() : tensor<f32>
  %v2 = arith.constant 0.000000000e+00 : f32
  %v3 = linalg.fill ins(%v2 : f32) outs(%v1 : tensor<f32>) -> tensor<f32>
  %v4 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ()>], iterator_types = ["reduction", "reduction"]}
   ins(%arg0 : tensor<200x300xbf16>) outs(%v3 : tensor<f32>) {
  ^bb0(%v5: bf16, %v6: f32):
    %v7 = arith.extf %v5 : bf16 to f32
    %v8 = math.absf %v7 : f32
    %v9 = arith.maximumf %v6, %v8 : f32
    linalg.yield %v9 : f32
  } -> tensor<f32>
  return %v4 : tensor<f32>
}
