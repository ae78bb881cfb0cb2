// The plain version.
func.func @kernel(%arg0: tensor<4x4096xf32>, %arg1: tensor<4xi32>) -> (tensor<4xf32>) {
  %v12 = tensor.empty() : tensor<4xf32>
  %v14 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      outs(%v12 : tensor<4xf32>) {
  ^bb0(%v13: f32):
    %v1 = linalg.index 0 : index
    %v2 = tensor.extract %arg1[%v1] : tensor<4xi32>
    %v3 = arith.constant 0.0 : f32
    %v4 = arith.constant 0 : index
    %v5 = arith.index_cast %v2 : i32 to index
    %v6 = arith.constant 1 : index
    %v11 = scf.for %v7 = %v4 to %v5 step %v6 iter_args(%v8 = %v3) -> (f32) {
      %v9 = tensor.extract %arg0[%v1, %v7] : tensor<4x4096xf32>
      %v10 = arith.addf %v8, %v9 : f32
      scf.yield %v10 : f32
    }
    linalg.yield %v11 : f32
  } -> (tensor<4xf32>)
  return %v14 : tensor<4xf32>
}
