// The plain version.
func.func @kernel(%arg0: tensor<64xi8>) -> (tensor<64xf32>) {
  %v3 = tensor.empty() : tensor<64xf32>
  %v5 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      ins(%arg0 : tensor<64xi8>) outs(%v3 : tensor<64xf32>) {
  ^bb0(%v1: i8, %v4: f32):
    %v2 = arith.sitofp %v1 : i8 to f32
    linalg.yield %v2 : f32
  } -> (tensor<64xf32>)
  return %v5 : tensor<64xf32>
}
