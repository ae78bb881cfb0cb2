// The scale is folded, so equal arguments leave a tiny difference that follows their sign. That turns
// a first select, and so moves the threshold of a second.
func.func @kernel(%arg0: tensor<16x130xf16>, %arg1: tensor<16x130xf16>) -> (tensor<16x130xf16>) {
  %v1 = tensor.empty() : tensor<16x130xf16>
  %v2 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
   ins(%arg0, %arg1 : tensor<16x130xf16>, tensor<16x130xf16>) outs(%v1 : tensor<16x130xf16>) {
  ^bb0(%v3: f16, %v4: f16, %v5: f16):
    %v6 = arith.extf %v3 : f16 to f32
    %v7 = arith.extf %v4 : f16 to f32
    %v8 = arith.constant -2.260000000e-01 : f32
    %v9 = arith.divf %v7, %v8 : f32
    %v10 = arith.constant 4.424778761e+00 : f32
    %v11 = math.fma %v6, %v10, %v9 : f32
    %v12 = arith.truncf %v11 : f32 to f16
    linalg.yield %v12 : f16
  } -> tensor<16x130xf16>
  %v13 = tensor.empty() : tensor<16xf32>
  %v14 = arith.constant 0.000000000e+00 : f32
  %v15 = linalg.fill ins(%v14 : f32) outs(%v13 : tensor<16xf32>) -> tensor<16xf32>
  %v16 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
   ins(%v2 : tensor<16x130xf16>) outs(%v15 : tensor<16xf32>) {
  ^bb0(%v17: f16, %v18: f32):
    %v19 = arith.extf %v17 : f16 to f32
    %v20 = arith.addf %v18, %v19 : f32
    linalg.yield %v20 : f32
  } -> tensor<16xf32>
  %v21 = tensor.empty() : tensor<16x130xf16>
  %v22 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
   ins(%v2, %v16, %arg1 : tensor<16x130xf16>, tensor<16xf32>, tensor<16x130xf16>) outs(%v21 : tensor<16x130xf16>) {
  ^bb0(%v23: f16, %v24: f32, %v25: f16, %v26: f16):
    %v27 = arith.extf %v23 : f16 to f32
    %v28 = arith.constant 7.000000000e-01 : f32
    %v29 = arith.mulf %v27, %v28 : f32
    %v30 = arith.constant 1.300000000e+02 : f32
    %v31 = arith.divf %v24, %v30 : f32
    %v32 = arith.cmpf ogt, %v29, %v31 : f32
    %v33 = arith.select %v32, %v23, %v25 : f16
    linalg.yield %v33 : f16
  } -> tensor<16x130xf16>
  %v34 = tensor.empty() : tensor<16xf32>
  %v35 = arith.constant 0.000000000e+00 : f32
  %v36 = linalg.fill ins(%v35 : f32) outs(%v34 : tensor<16xf32>) -> tensor<16xf32>
  %v37 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
   ins(%v22 : tensor<16x130xf16>) outs(%v36 : tensor<16xf32>) {
  ^bb0(%v38: f16, %v39: f32):
    %v40 = arith.extf %v38 : f16 to f32
    %v41 = arith.addf %v39, %v40 : f32
    linalg.yield %v41 : f32
  } -> tensor<16xf32>
  %v42 = tensor.empty() : tensor<16x130xf16>
  %v43 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
   ins(%v22, %v37, %arg1 : tensor<16x130xf16>, tensor<16xf32>, tensor<16x130xf16>) outs(%v42 : tensor<16x130xf16>) {
  ^bb0(%v44: f16, %v45: f32, %v46: f16, %v47: f16):
    %v48 = arith.extf %v44 : f16 to f32
    %v49 = arith.constant 7.000000000e-01 : f32
    %v50 = arith.mulf %v48, %v49 : f32
    %v51 = arith.constant 1.300000000e+02 : f32
    %v52 = arith.divf %v45, %v51 : f32
    %v53 = arith.cmpf ogt, %v50, %v52 : f32
    %v54 = arith.select %v53, %v44, %v46 : f16
    linalg.yield %v54 : f16
  } -> tensor<16x130xf16>
  return %v43 : tensor<16x130xf16>
}
