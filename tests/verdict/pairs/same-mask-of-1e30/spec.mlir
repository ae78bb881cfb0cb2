func.func @kernel(%arg0: tensor<32x32xf32>) -> tensor<32x32xf32> {
  %v15 = tensor.empty() : tensor<32xf32>
  %v14 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%v15 : tensor<32xf32>) {
  ^bb0(%v16: f32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0xFF800000 : f32
    %v3 = arith.constant 0 : index
    %v4 = arith.constant 32 : index
    %v5 = arith.constant 1 : index
    %v8 = scf.for %v6 = %v3 to %v4 step %v5 iter_args(%v7 = %v2) -> (f32) {
      %v9 = arith.cmpi sle, %v6, %v1 : index
      %v10 = tensor.extract %arg0[%v1, %v6] : tensor<32x32xf32>
      %v11 = arith.constant 0xFF800000 : f32
      %v12 = arith.select %v9, %v10, %v11 : f32
      %v13 = arith.maximumf %v7, %v12 : f32
      scf.yield %v13 : f32
    }
    linalg.yield %v8 : f32
  } -> tensor<32xf32>
  %v34 = tensor.empty() : tensor<32xf32>
  %v33 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%v34 : tensor<32xf32>) {
  ^bb0(%v35: f32):
    %v17 = linalg.index 0 : index
    %v18 = arith.constant 0.0 : f32
    %v19 = arith.constant 0 : index
    %v20 = arith.constant 32 : index
    %v21 = arith.constant 1 : index
    %v24 = scf.for %v22 = %v19 to %v20 step %v21 iter_args(%v23 = %v18) -> (f32) {
      %v25 = arith.cmpi sle, %v22, %v17 : index
      %v26 = tensor.extract %arg0[%v17, %v22] : tensor<32x32xf32>
      %v27 = arith.constant 0xFF800000 : f32
      %v28 = arith.select %v25, %v26, %v27 : f32
      %v29 = tensor.extract %v14[%v17] : tensor<32xf32>
      %v30 = arith.subf %v28, %v29 : f32
      %v31 = math.exp %v30 : f32
      %v32 = arith.addf %v23, %v31 : f32
      scf.yield %v32 : f32
    }
    linalg.yield %v24 : f32
  } -> tensor<32xf32>
  %v48 = tensor.empty() : tensor<32x32xf32>
  %v47 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} outs(%v48 : tensor<32x32xf32>) {
  ^bb0(%v49: f32):
    %v36 = linalg.index 0 : index
    %v37 = linalg.index 1 : index
    %v38 = arith.cmpi sle, %v37, %v36 : index
    %v39 = tensor.extract %arg0[%v36, %v37] : tensor<32x32xf32>
    %v40 = arith.constant 0xFF800000 : f32
    %v41 = arith.select %v38, %v39, %v40 : f32
    %v42 = tensor.extract %v14[%v36] : tensor<32xf32>
    %v43 = arith.subf %v41, %v42 : f32
    %v44 = math.exp %v43 : f32
    %v45 = tensor.extract %v33[%v36] : tensor<32xf32>
    %v46 = arith.divf %v44, %v45 : f32
    linalg.yield %v46 : f32
  } -> tensor<32x32xf32>
  return %v47 : tensor<32x32xf32>
}
