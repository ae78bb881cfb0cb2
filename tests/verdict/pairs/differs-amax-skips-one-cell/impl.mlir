// Bug: the maximum of a whole matrix skips one cell.
// Shown by: zeros with x[77,133]=5: 5 against 0.
func.func @kernel(%arg0: tensor<200x300xbf16>) -> (tensor<f32>) {
  %v1 = tensor.empty() : tensor<f32>
  %v2 = arith.constant 0.000000000e+00 : f32
  %v3 = linalg.fill ins(%v2 : f32) outs(%v1 : tensor<f32>) -> tensor<f32>
  %v4 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ()>], iterator_types = ["reduction", "reduction"]}
   ins(%arg0 : tensor<200x300xbf16>) outs(%v3 : tensor<f32>) {
  ^bb0(%v5: bf16, %v6: f32):
    %v7 = linalg.index 0 : index
    %v8 = arith.constant 300 : index
    %v9 = arith.muli %v7, %v8 : index
    %v10 = linalg.index 1 : index
    %v11 = arith.addi %v9, %v10 : index
    %v12 = arith.constant 23233 : index
    %v13 = arith.cmpi eq, %v11, %v12 : index
    %v14 = arith.extf %v5 : bf16 to f32
    %v15 = math.absf %v14 : f32
    %v16 = arith.maximumf %v6, %v15 : f32
    %v17 = arith.select %v13, %v6, %v16 : f32
    linalg.yield %v17 : f32
  } -> tensor<f32>
  return %v4 : tensor<f32>
}
