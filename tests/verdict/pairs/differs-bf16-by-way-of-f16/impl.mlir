// Bug: a bf16 value is converted to f16 on the way.
// Shown by: x of 1e5: 99840 against infinity.
func.func @kernel(%arg0: tensor<16x32xbf16>, %arg1: tensor<16x32xbf16>) -> (tensor<16x32xbf16>) {
  %v1 = tensor.empty() : tensor<16x32xbf16>
  %v2 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
   ins(%arg0, %arg1 : tensor<16x32xbf16>, tensor<16x32xbf16>) outs(%v1 : tensor<16x32xbf16>) {
  ^bb0(%v3: bf16, %v4: bf16, %v5: bf16):
    %v6 = arith.extf %v3 : bf16 to f32
    %v7 = arith.truncf %v6 : f32 to f16
    %v8 = arith.extf %v7 : f16 to f32
    %v9 = arith.extf %v4 : bf16 to f32
    %v10 = arith.constant 0.000000000e+00 : f32
    %v11 = arith.cmpf ogt, %v9, %v10 : f32
    %v12 = arith.constant 1.000000000e+00 : f32
    %v13 = arith.constant 2.000000000e+00 : f32
    %v14 = arith.select %v11, %v12, %v13 : f32
    %v15 = arith.addf %v8, %v14 : f32
    %v16 = arith.truncf %v15 : f32 to bf16
    linalg.yield %v16 : bf16
  } -> tensor<16x32xbf16>
  return %v2 : tensor<16x32xbf16>
}
