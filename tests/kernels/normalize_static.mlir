// Subtracts each row's maximum, then divides by the row's sum.
// CHECK: => row-reduction
!m = tensor<20x4096xf32>
!v = tensor<20xf32>
func.func @normalize(%x: !m) -> !m {
  %lowest = arith.constant 0xFF800000 : f32
  %zero = arith.constant 0.0 : f32
  %m = tensor.empty() : !m
  %v = tensor.empty() : !v
  %low = linalg.fill ins(%lowest : f32) outs(%v : !v) -> !v
  %top = linalg.reduce { arith.maximumf } ins(%x : !m) outs(%low : !v) dimensions = [1]
  %tops = linalg.broadcast ins(%top : !v) outs(%m : !m) dimensions = [1]
  %below = arith.subf %x, %tops : !m
  %zeros = linalg.fill ins(%zero : f32) outs(%v : !v) -> !v
  %sum = linalg.reduce { arith.addf } ins(%below : !m) outs(%zeros : !v) dimensions = [1]
  %sums = linalg.broadcast ins(%sum : !v) outs(%m : !m) dimensions = [1]
  %y = arith.divf %below, %sums : !m
  return %y : !m
}
