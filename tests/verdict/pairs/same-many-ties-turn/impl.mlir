// The scale is folded, so equal arguments leave a tiny difference of either sign, and turn half the selects.
func.func @kernel(%arg0: tensor<256xf32>, %arg1: tensor<256xf32>) -> (tensor<256xf32>) {
  %v12 = tensor.empty() : tensor<256xf32>
  %v14 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      ins(%arg0, %arg1 : tensor<256xf32>, tensor<256xf32>) outs(%v12 : tensor<256xf32>) {
  ^bb0(%v1: f32, %v2: f32, %v13: f32):
    %v3 = arith.constant -0.226 : f32
    %v4 = arith.divf %v2, %v3 : f32
    %v5 = arith.constant 4.424778761061947 : f32
    %v6 = math.fma %v1, %v5, %v4 : f32
    %v7 = arith.constant 0.0 : f32
    %v8 = arith.cmpf ogt, %v6, %v7 : f32
    %v9 = arith.constant 2.0 : f32
    %v10 = arith.mulf %v1, %v9 : f32
    %v11 = arith.select %v8, %v10, %v2 : f32
    linalg.yield %v11 : f32
  } -> (tensor<256xf32>)
  return %v14 : tensor<256xf32>
}
