// The plain version.
func.func @kernel(%arg0: tensor<16x32xbf16>, %arg1: tensor<16x32xbf16>) -> (tensor<16x32xbf16>) {
  %v1 = tensor.empty() : tensor<16x32xbf16>
  %v2 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
   ins(%arg0, %arg1 : tensor<16x32xbf16>, tensor<16x32xbf16>) outs(%v1 : tensor<16x32xbf16>) {
  ^bb0(%v3: bf16, %v4: bf16, %v5: bf16):
    %v6 = arith.extf %v3 : bf16 to f32
    %v7 = arith.extf %v4 : bf16 to f32
    %v8 = arith.constant 0.000000000e+00 : f32
    %v9 = arith.cmpf ogt, %v7, %v8 : f32
    %v10 = arith.constant 1.000000000e+00 : f32
    %v11 = arith.constant 2.000000000e+00 : f32
    %v12 = arith.select %v9, %v10, %v11 : f32
    %v13 = arith.addf %v6, %v12 : f32
    %v14 = arith.truncf %v13 : f32 to bf16
    linalg.yield %v14 : bf16
  } -> tensor<16x32xbf16>
  return %v2 : tensor<16x32xbf16>
}
