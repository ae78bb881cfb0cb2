// Bug: a max pool pads with -1e30, and not with -inf.
func.func @kernel(%arg0: tensor<4x50xf32>) -> (tensor<4x50xf32>) {
  %v28 = tensor.empty() : tensor<4x50xf32>
  %v30 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      outs(%v28 : tensor<4x50xf32>) {
  ^bb0(%v29: f32):
    %v1 = linalg.index 0 : index
    %v2 = linalg.index 1 : index
    %v3 = arith.constant 0xFF800000 : f32
    %v4 = arith.constant 0 : index
    %v5 = arith.constant 3 : index
    %v6 = arith.constant 1 : index
    %v27 = scf.for %v7 = %v4 to %v5 step %v6 iter_args(%v8 = %v3) -> (f32) {
      %v9 = arith.addi %v2, %v7 : index
      %v10 = arith.constant 1 : index
      %v11 = arith.cmpi sge, %v9, %v10 : index
      %v12 = arith.addi %v2, %v7 : index
      %v13 = arith.constant 50 : index
      %v14 = arith.cmpi sle, %v12, %v13 : index
      %v15 = arith.andi %v11, %v14 : i1
      %v16 = arith.addi %v2, %v7 : index
      %v17 = arith.constant 1 : index
      %v18 = arith.subi %v16, %v17 : index
      %v19 = arith.constant 0 : index
      %v20 = arith.maxsi %v18, %v19 : index
      %v21 = arith.constant 49 : index
      %v22 = arith.minsi %v20, %v21 : index
      %v23 = tensor.extract %arg0[%v1, %v22] : tensor<4x50xf32>
      %v24 = arith.constant -1.0e+30 : f32
      %v25 = arith.select %v15, %v23, %v24 : f32
      %v26 = arith.maximumf %v8, %v25 : f32
      scf.yield %v26 : f32
    }
    linalg.yield %v27 : f32
  } -> (tensor<4x50xf32>)
  return %v30 : tensor<4x50xf32>
}
