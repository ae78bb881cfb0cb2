// The plain version.
func.func @kernel(%arg0: tensor<256xf32>, %arg1: tensor<256xf32>) -> (tensor<256xf32>) {
  %v11 = tensor.empty() : tensor<256xf32>
  %v13 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      ins(%arg0, %arg1 : tensor<256xf32>, tensor<256xf32>) outs(%v11 : tensor<256xf32>) {
  ^bb0(%v1: f32, %v2: f32, %v12: f32):
    %v3 = arith.subf %v1, %v2 : f32
    %v4 = arith.constant 0.226 : f32
    %v5 = arith.divf %v3, %v4 : f32
    %v6 = arith.constant 0.0 : f32
    %v7 = arith.cmpf ogt, %v5, %v6 : f32
    %v8 = arith.constant 2.0 : f32
    %v9 = arith.mulf %v1, %v8 : f32
    %v10 = arith.select %v7, %v9, %v2 : f32
    linalg.yield %v10 : f32
  } -> (tensor<256xf32>)
  return %v13 : tensor<256xf32>
}
