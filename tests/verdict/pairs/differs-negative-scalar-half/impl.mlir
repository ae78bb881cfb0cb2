// Bug: floor(s + 0.5) for round(s). Shown by: a scalar of -2.5.
func.func @kernel(%arg0: tensor<1024xf32>, %arg1: f32) -> tensor<1024xf32> {
  %v7 = tensor.empty() : tensor<1024xf32>
  %v6 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]} ins(%arg0 : tensor<1024xf32>) outs(%v7 : tensor<1024xf32>) {
  ^bb0(%v1: f32, %v8: f32):
    %v2 = arith.constant 0.5 : f32
    %v3 = arith.addf %arg1, %v2 : f32
    %v4 = math.floor %v3 : f32
    %v5 = arith.addf %v1, %v4 : f32
    linalg.yield %v5 : f32
  } -> tensor<1024xf32>
  return %v6 : tensor<1024xf32>
}
