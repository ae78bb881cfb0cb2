// The plain version.
func.func @kernel(%arg0: tensor<4x64xf64>) -> (tensor<4x1xf64>) {
  %v1 = tensor.empty() : tensor<4x1xf64>
  %v2 = arith.constant 0xFFF0000000000000 : f64
  %v3 = linalg.fill ins(%v2 : f64) outs(%v1 : tensor<4x1xf64>) -> tensor<4x1xf64>
  %v7 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, 0)>], iterator_types = ["parallel", "reduction"]}
      ins(%arg0 : tensor<4x64xf64>) outs(%v3 : tensor<4x1xf64>) {
  ^bb0(%v4: f64, %v5: f64):
    %v6 = arith.maximumf %v5, %v4 : f64
    linalg.yield %v6 : f64
  } -> (tensor<4x1xf64>)
  return %v7 : tensor<4x1xf64>
}
