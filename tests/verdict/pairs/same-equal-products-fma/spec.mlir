func.func @kernel(%arg0: tensor<1024xf32>, %arg1: tensor<1024xf32>, %arg2: tensor<1024xf32>, %arg3: tensor<1024xf32>) -> tensor<1024xf32> {
  %v9 = tensor.empty() : tensor<1024xf32>
  %v8 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]} ins(%arg0, %arg1, %arg2, %arg3 : tensor<1024xf32>, tensor<1024xf32>, tensor<1024xf32>, tensor<1024xf32>) outs(%v9 : tensor<1024xf32>) {
  ^bb0(%v1: f32, %v2: f32, %v3: f32, %v4: f32, %v10: f32):
    %v5 = arith.mulf %v1, %v3 : f32
    %v6 = arith.mulf %v2, %v4 : f32
    %v7 = arith.subf %v5, %v6 : f32
    linalg.yield %v7 : f32
  } -> tensor<1024xf32>
  return %v8 : tensor<1024xf32>
}
