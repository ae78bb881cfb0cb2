func.func @kernel(%arg0: tensor<16x100xf32>) -> tensor<16xi32> {
  %v18 = tensor.empty() : tensor<16xi32>
  %v17 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%v18 : tensor<16xi32>) {
  ^bb0(%v19: i32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0xFF800000 : f32
    %v3 = arith.constant 0 : i32
    %v4 = arith.constant 0 : index
    %v5 = arith.constant 100 : index
    %v6 = arith.constant 1 : index
    %v10, %v11 = scf.for %v7 = %v4 to %v5 step %v6 iter_args(%v8 = %v2, %v9 = %v3) -> (f32, i32) {
      %v12 = tensor.extract %arg0[%v1, %v7] : tensor<16x100xf32>
      %v13 = arith.cmpf ogt, %v12, %v8 : f32
      %v14 = arith.select %v13, %v12, %v8 : f32
      %v15 = arith.index_cast %v7 : index to i32
      %v16 = arith.select %v13, %v15, %v9 : i32
      scf.yield %v14, %v16 : f32, i32
    }
    linalg.yield %v11 : i32
  } -> tensor<16xi32>
  return %v17 : tensor<16xi32>
}
