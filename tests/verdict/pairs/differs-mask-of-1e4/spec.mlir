func.func @kernel(%arg0: tensor<32x32xf32>) -> tensor<32x32xf32> {
  %v17 = tensor.empty() : tensor<32xf32>
  %v16 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%v17 : tensor<32xf32>) {
  ^bb0(%v18: f32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0xFF800000 : f32
    %v3 = arith.constant 0 : index
    %v4 = arith.constant 32 : index
    %v5 = arith.constant 1 : index
    %v8 = scf.for %v6 = %v3 to %v4 step %v5 iter_args(%v7 = %v2) -> (f32) {
      %v9 = tensor.extract %arg0[%v1, %v6] : tensor<32x32xf32>
      %v10 = arith.cmpi sle, %v6, %v1 : index
      %v11 = arith.constant 0.0 : f32
      %v12 = arith.constant 0xFF800000 : f32
      %v13 = arith.select %v10, %v11, %v12 : f32
      %v14 = arith.addf %v9, %v13 : f32
      %v15 = arith.maximumf %v7, %v14 : f32
      scf.yield %v15 : f32
    }
    linalg.yield %v8 : f32
  } -> tensor<32xf32>
  %v38 = tensor.empty() : tensor<32xf32>
  %v37 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%v38 : tensor<32xf32>) {
  ^bb0(%v39: f32):
    %v19 = linalg.index 0 : index
    %v20 = arith.constant 0.0 : f32
    %v21 = arith.constant 0 : index
    %v22 = arith.constant 32 : index
    %v23 = arith.constant 1 : index
    %v26 = scf.for %v24 = %v21 to %v22 step %v23 iter_args(%v25 = %v20) -> (f32) {
      %v27 = tensor.extract %arg0[%v19, %v24] : tensor<32x32xf32>
      %v28 = arith.cmpi sle, %v24, %v19 : index
      %v29 = arith.constant 0.0 : f32
      %v30 = arith.constant 0xFF800000 : f32
      %v31 = arith.select %v28, %v29, %v30 : f32
      %v32 = arith.addf %v27, %v31 : f32
      %v33 = tensor.extract %v16[%v19] : tensor<32xf32>
      %v34 = arith.subf %v32, %v33 : f32
      %v35 = math.exp %v34 : f32
      %v36 = arith.addf %v25, %v35 : f32
      scf.yield %v36 : f32
    }
    linalg.yield %v26 : f32
  } -> tensor<32xf32>
  %v54 = tensor.empty() : tensor<32x32xf32>
  %v53 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} outs(%v54 : tensor<32x32xf32>) {
  ^bb0(%v55: f32):
    %v40 = linalg.index 0 : index
    %v41 = linalg.index 1 : index
    %v42 = tensor.extract %arg0[%v40, %v41] : tensor<32x32xf32>
    %v43 = arith.cmpi sle, %v41, %v40 : index
    %v44 = arith.constant 0.0 : f32
    %v45 = arith.constant 0xFF800000 : f32
    %v46 = arith.select %v43, %v44, %v45 : f32
    %v47 = arith.addf %v42, %v46 : f32
    %v48 = tensor.extract %v16[%v40] : tensor<32xf32>
    %v49 = arith.subf %v47, %v48 : f32
    %v50 = math.exp %v49 : f32
    %v51 = tensor.extract %v37[%v40] : tensor<32xf32>
    %v52 = arith.divf %v50, %v51 : f32
    linalg.yield %v52 : f32
  } -> tensor<32x32xf32>
  return %v53 : tensor<32x32xf32>
}
