func.func @kernel(%v1: tensor<32x2xbf16>, %v2: tensor<2x32xbf16>) -> tensor<32x32xbf16> {
  %v3_c = arith.constant 0.00000000000000000e+00 : f32
  %v3_e = tensor.empty() : tensor<32x32xf32>
  %v3 = linalg.fill ins(%v3_c : f32) outs(%v3_e : tensor<32x32xf32>) -> tensor<32x32xf32>
  %v4 = linalg.matmul ins(%v1, %v2 : tensor<32x2xbf16>, tensor<2x32xbf16>) outs(%v3 : tensor<32x32xf32>) -> tensor<32x32xf32>
  %v5 = tensor.empty() : tensor<32x32xbf16>
  %v6 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%v4 : tensor<32x32xf32>) outs(%v5 : tensor<32x32xbf16>) {
  ^bb0(%x0: f32, %x1: bf16):
    %r = arith.truncf %x0 : f32 to bf16
    linalg.yield %r : bf16
  } -> (tensor<32x32xbf16>)
  return %v6 : tensor<32x32xbf16>
}
