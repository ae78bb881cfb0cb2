// Enough blocks for the 128x128 tile, with a transposed operand and an epilogue.
// CHECK: => contraction
!out = tensor<1412x1400xf32>
func.func @dense(%a: tensor<4x1412xf32>, %b: tensor<4x1400xf32>) -> tensor<1412x1400xf16> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !out
  %start = linalg.fill ins(%zero : f32) outs(%empty : !out) -> !out
  %c = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : tensor<4x1412xf32>, tensor<4x1400xf32>) outs(%start : !out) -> !out
  %y = arith.truncf %c : !out to tensor<1412x1400xf16>
  return %y : tensor<1412x1400xf16>
}
