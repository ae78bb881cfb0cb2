// The plain version.
func.func @kernel(%arg0: tensor<200x4xf32>) -> (tensor<4xf32>) {
  %v11 = tensor.empty() : tensor<4xf32>
  %v13 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      outs(%v11 : tensor<4xf32>) {
  ^bb0(%v12: f32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0xFF800000 : f32
    %v3 = arith.constant 0 : index
    %v4 = arith.constant 200 : index
    %v5 = arith.constant 1 : index
    %v10 = scf.for %v6 = %v3 to %v4 step %v5 iter_args(%v7 = %v2) -> (f32) {
      %v8 = tensor.extract %arg0[%v6, %v1] : tensor<200x4xf32>
      %v9 = arith.maximumf %v7, %v8 : f32
      scf.yield %v9 : f32
    }
    linalg.yield %v10 : f32
  } -> (tensor<4xf32>)
  return %v13 : tensor<4xf32>
}
