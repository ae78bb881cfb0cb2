// The plain version.
func.func @kernel(%arg0: tensor<2x2000xf32>, %arg1: tensor<2xi32>) -> (tensor<2xf32>) {
  %v1 = tensor.empty() : tensor<2xf32>
  %v2 = arith.constant 0xFF800000 : f32
  %v3 = linalg.fill ins(%v2 : f32) outs(%v1 : tensor<2xf32>) -> tensor<2xf32>
  %v4 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
   ins(%arg0, %arg1 : tensor<2x2000xf32>, tensor<2xi32>) outs(%v3 : tensor<2xf32>) {
  ^bb0(%v5: f32, %v6: i32, %v7: f32):
    %v8 = linalg.index 1 : index
    %v9 = arith.index_cast %v8 : index to i32
    %v10 = arith.cmpi slt, %v9, %v6 : i32
    %v11 = arith.maximumf %v7, %v5 : f32
    %v12 = arith.select %v10, %v11, %v7 : f32
    linalg.yield %v12 : f32
  } -> tensor<2xf32>
  return %v4 : tensor<2xf32>
}
