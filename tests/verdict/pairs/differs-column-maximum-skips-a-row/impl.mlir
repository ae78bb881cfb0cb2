// Bug: the maximum of each column skips row 64.
func.func @kernel(%arg0: tensor<200x4xf32>) -> (tensor<4xf32>) {
  %v15 = tensor.empty() : tensor<4xf32>
  %v17 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      outs(%v15 : tensor<4xf32>) {
  ^bb0(%v16: f32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0xFF800000 : f32
    %v3 = arith.constant 0 : index
    %v4 = arith.constant 200 : index
    %v5 = arith.constant 1 : index
    %v14 = scf.for %v6 = %v3 to %v4 step %v5 iter_args(%v7 = %v2) -> (f32) {
      %v8 = arith.constant 64 : index
      %v9 = arith.cmpi eq, %v6, %v8 : index
      %v10 = tensor.extract %arg0[%v6, %v1] : tensor<200x4xf32>
      %v11 = arith.constant 0xFF800000 : f32
      %v12 = arith.select %v9, %v11, %v10 : f32
      %v13 = arith.maximumf %v7, %v12 : f32
      scf.yield %v13 : f32
    }
    linalg.yield %v14 : f32
  } -> (tensor<4xf32>)
  return %v17 : tensor<4xf32>
}
