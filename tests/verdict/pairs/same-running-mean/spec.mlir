func.func @kernel(%arg0: tensor<8x300xf32>) -> tensor<8xf32> {
  %v14 = tensor.empty() : tensor<8xf32>
  %v13 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%v14 : tensor<8xf32>) {
  ^bb0(%v15: f32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0.0 : f32
    %v3 = arith.constant 0 : index
    %v4 = arith.constant 300 : index
    %v5 = arith.constant 1 : index
    %v8 = scf.for %v6 = %v3 to %v4 step %v5 iter_args(%v7 = %v2) -> (f32) {
      %v9 = tensor.extract %arg0[%v1, %v6] : tensor<8x300xf32>
      %v10 = arith.addf %v7, %v9 : f32
      scf.yield %v10 : f32
    }
    %v11 = arith.constant 300.0 : f32
    %v12 = arith.divf %v8, %v11 : f32
    linalg.yield %v12 : f32
  } -> tensor<8xf32>
  return %v13 : tensor<8xf32>
}
