// CHECK: => contraction
// CHECK: --shape 130x600 --shape 600x70 => contraction
// CHECK: --shape 3x5 --shape 5x1100 --fuse-fma => contraction
// CHECK: --shape 4x0 --shape 0x3 => contraction
// CHECK: --shape 5x3 --shape 3x2 --opt-level 0 => elementwise contraction
!m = tensor<?x?xf32>
func.func @matmul(%a: !m, %b: !m, %c: !m) -> !m {
  %d = linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m) -> !m
  return %d : !m
}
