// Bug: log(1 - p) is not clamped at -100, so it is infinite where p rounds to 1.
func.func @kernel(%arg0: tensor<16x128xf32>) -> (tensor<16x128xf32>) {
  %v11 = tensor.empty() : tensor<16x128xf32>
  %v13 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%arg0 : tensor<16x128xf32>) outs(%v11 : tensor<16x128xf32>) {
  ^bb0(%v1: f32, %v12: f32):
    %v2 = arith.negf %v1 : f32
    %v3 = math.exp %v2 : f32
    %v4 = arith.constant 1.0 : f32
    %v5 = arith.addf %v4, %v3 : f32
    %v6 = arith.constant 1.0 : f32
    %v7 = arith.divf %v6, %v5 : f32
    %v8 = arith.constant 1.0 : f32
    %v9 = arith.subf %v8, %v7 : f32
    %v10 = math.log %v9 : f32
    linalg.yield %v10 : f32
  } -> (tensor<16x128xf32>)
  return %v13 : tensor<16x128xf32>
}
