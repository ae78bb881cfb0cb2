func.func @kernel(%arg0: tensor<1024xf32>, %arg1: f32) -> tensor<1024xf32> {
  %v5 = tensor.empty() : tensor<1024xf32>
  %v4 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]} ins(%arg0 : tensor<1024xf32>) outs(%v5 : tensor<1024xf32>) {
  ^bb0(%v1: f32, %v6: f32):
    %v2 = math.round %arg1 : f32
    %v3 = arith.addf %v1, %v2 : f32
    linalg.yield %v3 : f32
  } -> tensor<1024xf32>
  return %v4 : tensor<1024xf32>
}
