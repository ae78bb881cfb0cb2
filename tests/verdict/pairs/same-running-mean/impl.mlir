// A running mean.
func.func @kernel(%arg0: tensor<8x300xf32>) -> tensor<8xf32> {
  %v18 = tensor.empty() : tensor<8xf32>
  %v17 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%v18 : tensor<8xf32>) {
  ^bb0(%v19: f32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0.0 : f32
    %v3 = arith.constant 0 : index
    %v4 = arith.constant 300 : index
    %v5 = arith.constant 1 : index
    %v8 = scf.for %v6 = %v3 to %v4 step %v5 iter_args(%v7 = %v2) -> (f32) {
      %v9 = tensor.extract %arg0[%v1, %v6] : tensor<8x300xf32>
      %v10 = arith.subf %v9, %v7 : f32
      %v11 = arith.constant 1 : index
      %v12 = arith.addi %v6, %v11 : index
      %v13 = arith.index_cast %v12 : index to i32
      %v14 = arith.sitofp %v13 : i32 to f32
      %v15 = arith.divf %v10, %v14 : f32
      %v16 = arith.addf %v7, %v15 : f32
      scf.yield %v16 : f32
    }
    linalg.yield %v8 : f32
  } -> tensor<8xf32>
  return %v17 : tensor<8xf32>
}
