// Bug: lengths are capped at 2048.
func.func @kernel(%arg0: tensor<4x4096xf32>, %arg1: tensor<4xi32>) -> (tensor<4xf32>) {
  %v14 = tensor.empty() : tensor<4xf32>
  %v16 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      outs(%v14 : tensor<4xf32>) {
  ^bb0(%v15: f32):
    %v1 = linalg.index 0 : index
    %v2 = tensor.extract %arg1[%v1] : tensor<4xi32>
    %v3 = arith.constant 2048 : i32
    %v4 = arith.minsi %v2, %v3 : i32
    %v5 = arith.constant 0.0 : f32
    %v6 = arith.constant 0 : index
    %v7 = arith.index_cast %v4 : i32 to index
    %v8 = arith.constant 1 : index
    %v13 = scf.for %v9 = %v6 to %v7 step %v8 iter_args(%v10 = %v5) -> (f32) {
      %v11 = tensor.extract %arg0[%v1, %v9] : tensor<4x4096xf32>
      %v12 = arith.addf %v10, %v11 : f32
      scf.yield %v12 : f32
    }
    linalg.yield %v13 : f32
  } -> (tensor<4xf32>)
  return %v16 : tensor<4xf32>
}
