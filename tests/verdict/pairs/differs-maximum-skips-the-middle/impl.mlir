// Bug: the maximum skips column 1777, which is none of the kernel's constants.
// Shown by: zeros with x[0,1777]=5: 5 against 0.
func.func @kernel(%arg0: tensor<3x3500xf32>) -> (tensor<3xf32>) {
  %v1 = tensor.empty() : tensor<3xf32>
  %v2 = arith.constant 0xFF800000 : f32
  %v3 = linalg.fill ins(%v2 : f32) outs(%v1 : tensor<3xf32>) -> tensor<3xf32>
  %v4 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
   ins(%arg0 : tensor<3x3500xf32>) outs(%v3 : tensor<3xf32>) {
  ^bb0(%v5: f32, %v6: f32):
    %v7 = linalg.index 1 : index
    %v8 = arith.muli %v7, %v7 : index
    %v9 = arith.addi %v8, %v7 : index
    %v10 = arith.constant 3159506 : index
    %v11 = arith.cmpi eq, %v9, %v10 : index
    %v12 = arith.maximumf %v6, %v5 : f32
    %v13 = arith.select %v11, %v6, %v12 : f32
    linalg.yield %v13 : f32
  } -> tensor<3xf32>
  return %v4 : tensor<3xf32>
}
