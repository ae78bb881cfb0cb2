// Bug: an argmax clears the low 9 bits of each value, to make room for its index.
func.func @kernel(%arg0: tensor<4x512xf32>) -> (tensor<4x1xi32>) {
  %v1 = tensor.empty() : tensor<4x1xf32>
  %v2 = arith.constant 0xFF800000 : f32
  %v3 = linalg.fill ins(%v2 : f32) outs(%v1 : tensor<4x1xf32>) -> tensor<4x1xf32>
  %v4 = tensor.empty() : tensor<4x1xi32>
  %v5 = arith.constant 0 : i32
  %v6 = linalg.fill ins(%v5 : i32) outs(%v4 : tensor<4x1xi32>) -> tensor<4x1xi32>
  %v19, %v20 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, 0)>, affine_map<(d0, d1) -> (d0, 0)>], iterator_types = ["parallel", "reduction"]}
      ins(%arg0 : tensor<4x512xf32>) outs(%v3, %v6 : tensor<4x1xf32>, tensor<4x1xi32>) {
  ^bb0(%v7: f32, %v8: f32, %v9: i32):
    %v10 = arith.bitcast %v7 : f32 to i32
    %v11 = arith.constant -512 : i32
    %v12 = arith.andi %v10, %v11 : i32
    %v13 = arith.bitcast %v12 : i32 to f32
    %v14 = arith.maximumf %v13, %v8 : f32
    %v15 = arith.cmpf ogt, %v13, %v8 : f32
    %v16 = linalg.index 1 : index
    %v17 = arith.index_cast %v16 : index to i32
    %v18 = arith.select %v15, %v17, %v9 : i32
    linalg.yield %v14, %v18 : f32, i32
  } -> (tensor<4x1xf32>, tensor<4x1xi32>)
  return %v20 : tensor<4x1xi32>
}
