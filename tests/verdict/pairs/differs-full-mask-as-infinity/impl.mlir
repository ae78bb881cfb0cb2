// Bug: the mask is -inf for -1e9, so a row that is all masked is NaN.
func.func @kernel(%arg0: tensor<16x64xf16>, %arg1: tensor<16x64xi1>) -> (tensor<16x64xf16>) {
  %v8 = tensor.empty() : tensor<16x64xf32>
  %v10 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%arg0, %arg1 : tensor<16x64xf16>, tensor<16x64xi1>) outs(%v8 : tensor<16x64xf32>) {
  ^bb0(%v1: f16, %v2: i1, %v9: f32):
    %v3 = arith.extf %v1 : f16 to f32
    %v4 = arith.constant 0.0 : f32
    %v5 = arith.constant 0xFF800000 : f32
    %v6 = arith.select %v2, %v4, %v5 : f32
    %v7 = arith.addf %v3, %v6 : f32
    linalg.yield %v7 : f32
  } -> (tensor<16x64xf32>)
  %v11 = tensor.empty() : tensor<16x1xf32>
  %v12 = arith.constant 0xFF800000 : f32
  %v13 = linalg.fill ins(%v12 : f32) outs(%v11 : tensor<16x1xf32>) -> tensor<16x1xf32>
  %v17 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, 0)>], iterator_types = ["parallel", "reduction"]}
      ins(%v10 : tensor<16x64xf32>) outs(%v13 : tensor<16x1xf32>) {
  ^bb0(%v14: f32, %v15: f32):
    %v16 = arith.maximumf %v15, %v14 : f32
    linalg.yield %v16 : f32
  } -> (tensor<16x1xf32>)
  %v22 = tensor.empty() : tensor<16x64xf32>
  %v24 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, 0)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%v10, %v17 : tensor<16x64xf32>, tensor<16x1xf32>) outs(%v22 : tensor<16x64xf32>) {
  ^bb0(%v18: f32, %v19: f32, %v23: f32):
    %v20 = arith.subf %v18, %v19 : f32
    %v21 = math.exp %v20 : f32
    linalg.yield %v21 : f32
  } -> (tensor<16x64xf32>)
  %v25 = tensor.empty() : tensor<16x1xf32>
  %v26 = arith.constant 0.0 : f32
  %v27 = linalg.fill ins(%v26 : f32) outs(%v25 : tensor<16x1xf32>) -> tensor<16x1xf32>
  %v31 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, 0)>], iterator_types = ["parallel", "reduction"]}
      ins(%v24 : tensor<16x64xf32>) outs(%v27 : tensor<16x1xf32>) {
  ^bb0(%v28: f32, %v29: f32):
    %v30 = arith.addf %v29, %v28 : f32
    linalg.yield %v30 : f32
  } -> (tensor<16x1xf32>)
  %v35 = tensor.empty() : tensor<16x64xf32>
  %v37 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, 0)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%v24, %v31 : tensor<16x64xf32>, tensor<16x1xf32>) outs(%v35 : tensor<16x64xf32>) {
  ^bb0(%v32: f32, %v33: f32, %v36: f32):
    %v34 = arith.divf %v32, %v33 : f32
    linalg.yield %v34 : f32
  } -> (tensor<16x64xf32>)
  %v40 = tensor.empty() : tensor<16x64xf16>
  %v42 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%v37 : tensor<16x64xf32>) outs(%v40 : tensor<16x64xf16>) {
  ^bb0(%v38: f32, %v41: f16):
    %v39 = arith.truncf %v38 : f32 to f16
    linalg.yield %v39 : f16
  } -> (tensor<16x64xf16>)
  return %v42 : tensor<16x64xf16>
}
