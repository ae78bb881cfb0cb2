// Bug: a mean loss divides by 0 if every label is the ignored one.
func.func @kernel(%arg0: tensor<32x10xf32>, %arg1: tensor<32xi32>) -> tensor<1xf32> {
  %v36 = tensor.empty() : tensor<1xf32>
  %v35 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%v36 : tensor<1xf32>) {
  ^bb0(%v37: f32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0.0 : f32
    %v3 = arith.constant 0 : index
    %v4 = arith.constant 32 : index
    %v5 = arith.constant 1 : index
    %v8 = scf.for %v6 = %v3 to %v4 step %v5 iter_args(%v7 = %v2) -> (f32) {
      %v9 = tensor.extract %arg1[%v6] : tensor<32xi32>
      %v10 = arith.constant -100 : i32
      %v11 = arith.cmpi eq, %v9, %v10 : i32
      %v12 = tensor.extract %arg1[%v6] : tensor<32xi32>
      %v13 = arith.constant 0 : i32
      %v14 = arith.maxsi %v12, %v13 : i32
      %v15 = arith.constant 9 : i32
      %v16 = arith.minsi %v14, %v15 : i32
      %v17 = arith.index_cast %v16 : i32 to index
      %v18 = tensor.extract %arg0[%v6, %v17] : tensor<32x10xf32>
      %v19 = arith.constant 0.0 : f32
      %v20 = arith.select %v11, %v19, %v18 : f32
      %v21 = arith.addf %v7, %v20 : f32
      scf.yield %v21 : f32
    }
    %v22 = arith.constant 0.0 : f32
    %v23 = arith.constant 0 : index
    %v24 = arith.constant 32 : index
    %v25 = arith.constant 1 : index
    %v28 = scf.for %v26 = %v23 to %v24 step %v25 iter_args(%v27 = %v22) -> (f32) {
      %v29 = tensor.extract %arg1[%v26] : tensor<32xi32>
      %v30 = arith.constant -100 : i32
      %v31 = arith.cmpi ne, %v29, %v30 : i32
      %v32 = arith.uitofp %v31 : i1 to f32
      %v33 = arith.addf %v27, %v32 : f32
      scf.yield %v33 : f32
    }
    %v34 = arith.divf %v8, %v28 : f32
    linalg.yield %v34 : f32
  } -> tensor<1xf32>
  return %v35 : tensor<1xf32>
}
