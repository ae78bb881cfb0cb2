// The plain version.
func.func @kernel(%arg0: tensor<?x?xf32>) -> (tensor<?xf32>) {
  %v1 = arith.constant 1 : index
  %v2 = tensor.dim %arg0, %v1 : tensor<?x?xf32>
  %v3 = tensor.empty(%v2) : tensor<?xf32>
  %v4 = arith.constant 0xFF800000 : f32
  %v5 = linalg.fill ins(%v4 : f32) outs(%v3 : tensor<?xf32>) -> tensor<?xf32>
  %v6 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>], iterator_types = ["reduction", "parallel"]}
   ins(%arg0 : tensor<?x?xf32>) outs(%v5 : tensor<?xf32>) {
  ^bb0(%v7: f32, %v8: f32):
    %v9 = arith.maximumf %v8, %v7 : f32
    linalg.yield %v9 : f32
  } -> tensor<?xf32>
  return %v6 : tensor<?xf32>
}
