// The plain version.
func.func @kernel(%arg0: tensor<16x130xf16>, %arg1: tensor<16x130xf16>) -> (tensor<16x130xf16>) {
  %v1 = tensor.empty() : tensor<16x130xf16>
  %v2 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
   ins(%arg0, %arg1 : tensor<16x130xf16>, tensor<16x130xf16>) outs(%v1 : tensor<16x130xf16>) {
  ^bb0(%v3: f16, %v4: f16, %v5: f16):
    %v6 = arith.extf %v3 : f16 to f32
    %v7 = arith.extf %v4 : f16 to f32
    %v8 = arith.subf %v6, %v7 : f32
    %v9 = arith.constant 2.260000000e-01 : f32
    %v10 = arith.divf %v8, %v9 : f32
    %v11 = arith.truncf %v10 : f32 to f16
    linalg.yield %v11 : f16
  } -> tensor<16x130xf16>
  %v12 = tensor.empty() : tensor<16xf32>
  %v13 = arith.constant 0.000000000e+00 : f32
  %v14 = linalg.fill ins(%v13 : f32) outs(%v12 : tensor<16xf32>) -> tensor<16xf32>
  %v15 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
   ins(%v2 : tensor<16x130xf16>) outs(%v14 : tensor<16xf32>) {
  ^bb0(%v16: f16, %v17: f32):
    %v18 = arith.extf %v16 : f16 to f32
    %v19 = arith.addf %v17, %v18 : f32
    linalg.yield %v19 : f32
  } -> tensor<16xf32>
  %v20 = tensor.empty() : tensor<16x130xf16>
  %v21 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
   ins(%v2, %v15, %arg1 : tensor<16x130xf16>, tensor<16xf32>, tensor<16x130xf16>) outs(%v20 : tensor<16x130xf16>) {
  ^bb0(%v22: f16, %v23: f32, %v24: f16, %v25: f16):
    %v26 = arith.extf %v22 : f16 to f32
    %v27 = arith.constant 7.000000000e-01 : f32
    %v28 = arith.mulf %v26, %v27 : f32
    %v29 = arith.constant 1.300000000e+02 : f32
    %v30 = arith.divf %v23, %v29 : f32
    %v31 = arith.cmpf ogt, %v28, %v30 : f32
    %v32 = arith.select %v31, %v22, %v24 : f16
    linalg.yield %v32 : f16
  } -> tensor<16x130xf16>
  %v33 = tensor.empty() : tensor<16xf32>
  %v34 = arith.constant 0.000000000e+00 : f32
  %v35 = linalg.fill ins(%v34 : f32) outs(%v33 : tensor<16xf32>) -> tensor<16xf32>
  %v36 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
   ins(%v21 : tensor<16x130xf16>) outs(%v35 : tensor<16xf32>) {
  ^bb0(%v37: f16, %v38: f32):
    %v39 = arith.extf %v37 : f16 to f32
    %v40 = arith.addf %v38, %v39 : f32
    linalg.yield %v40 : f32
  } -> tensor<16xf32>
  %v41 = tensor.empty() : tensor<16x130xf16>
  %v42 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
   ins(%v21, %v36, %arg1 : tensor<16x130xf16>, tensor<16xf32>, tensor<16x130xf16>) outs(%v41 : tensor<16x130xf16>) {
  ^bb0(%v43: f16, %v44: f32, %v45: f16, %v46: f16):
    %v47 = arith.extf %v43 : f16 to f32
    %v48 = arith.constant 7.000000000e-01 : f32
    %v49 = arith.mulf %v47, %v48 : f32
    %v50 = arith.constant 1.300000000e+02 : f32
    %v51 = arith.divf %v44, %v50 : f32
    %v52 = arith.cmpf ogt, %v49, %v51 : f32
    %v53 = arith.select %v52, %v43, %v45 : f16
    linalg.yield %v53 : f16
  } -> tensor<16x130xf16>
  return %v42 : tensor<16x130xf16>
}
