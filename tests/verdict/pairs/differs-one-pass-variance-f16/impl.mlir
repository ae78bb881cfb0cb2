// Bug: a layer norm takes E[x^2] - E[x]^2, which cancels on a row far from 0.
func.func @kernel(%arg0: tensor<8x1024xf16>) -> (tensor<8x1024xf16>) {
  %v3 = tensor.empty() : tensor<8x1024xf32>
  %v5 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%arg0 : tensor<8x1024xf16>) outs(%v3 : tensor<8x1024xf32>) {
  ^bb0(%v1: f16, %v4: f32):
    %v2 = arith.extf %v1 : f16 to f32
    linalg.yield %v2 : f32
  } -> (tensor<8x1024xf32>)
  %v6 = tensor.empty() : tensor<8x1xf32>
  %v7 = arith.constant 0.0 : f32
  %v8 = linalg.fill ins(%v7 : f32) outs(%v6 : tensor<8x1xf32>) -> tensor<8x1xf32>
  %v12 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, 0)>], iterator_types = ["parallel", "reduction"]}
      ins(%v5 : tensor<8x1024xf32>) outs(%v8 : tensor<8x1xf32>) {
  ^bb0(%v9: f32, %v10: f32):
    %v11 = arith.addf %v10, %v9 : f32
    linalg.yield %v11 : f32
  } -> (tensor<8x1xf32>)
  %v16 = tensor.empty() : tensor<8x1xf32>
  %v18 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%v12 : tensor<8x1xf32>) outs(%v16 : tensor<8x1xf32>) {
  ^bb0(%v13: f32, %v17: f32):
    %v14 = arith.constant 1024.0 : f32
    %v15 = arith.divf %v13, %v14 : f32
    linalg.yield %v15 : f32
  } -> (tensor<8x1xf32>)
  %v22 = tensor.empty() : tensor<8x1024xf32>
  %v24 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, 0)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%v5, %v18 : tensor<8x1024xf32>, tensor<8x1xf32>) outs(%v22 : tensor<8x1024xf32>) {
  ^bb0(%v19: f32, %v20: f32, %v23: f32):
    %v21 = arith.subf %v19, %v20 : f32
    linalg.yield %v21 : f32
  } -> (tensor<8x1024xf32>)
  %v27 = tensor.empty() : tensor<8x1024xf32>
  %v29 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%v5 : tensor<8x1024xf32>) outs(%v27 : tensor<8x1024xf32>) {
  ^bb0(%v25: f32, %v28: f32):
    %v26 = arith.mulf %v25, %v25 : f32
    linalg.yield %v26 : f32
  } -> (tensor<8x1024xf32>)
  %v30 = tensor.empty() : tensor<8x1xf32>
  %v31 = arith.constant 0.0 : f32
  %v32 = linalg.fill ins(%v31 : f32) outs(%v30 : tensor<8x1xf32>) -> tensor<8x1xf32>
  %v36 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, 0)>], iterator_types = ["parallel", "reduction"]}
      ins(%v29 : tensor<8x1024xf32>) outs(%v32 : tensor<8x1xf32>) {
  ^bb0(%v33: f32, %v34: f32):
    %v35 = arith.addf %v34, %v33 : f32
    linalg.yield %v35 : f32
  } -> (tensor<8x1xf32>)
  %v43 = tensor.empty() : tensor<8x1xf32>
  %v45 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%v36, %v18 : tensor<8x1xf32>, tensor<8x1xf32>) outs(%v43 : tensor<8x1xf32>) {
  ^bb0(%v37: f32, %v38: f32, %v44: f32):
    %v39 = arith.constant 1024.0 : f32
    %v40 = arith.divf %v37, %v39 : f32
    %v41 = arith.mulf %v38, %v38 : f32
    %v42 = arith.subf %v40, %v41 : f32
    linalg.yield %v42 : f32
  } -> (tensor<8x1xf32>)
  %v53 = tensor.empty() : tensor<8x1024xf16>
  %v55 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, 0)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%v24, %v45 : tensor<8x1024xf32>, tensor<8x1xf32>) outs(%v53 : tensor<8x1024xf16>) {
  ^bb0(%v46: f32, %v47: f32, %v54: f16):
    %v48 = arith.constant 1.0e-05 : f32
    %v49 = arith.addf %v47, %v48 : f32
    %v50 = math.rsqrt %v49 : f32
    %v51 = arith.mulf %v46, %v50 : f32
    %v52 = arith.truncf %v51 : f32 to f16
    linalg.yield %v52 : f16
  } -> (tensor<8x1024xf16>)
  return %v55 : tensor<8x1024xf16>
}
