// 9 * 29 lies halfway between two values of bf16, and the addend decides.
func.func @f(%x: bf16) -> bf16 {
  %a = arith.constant 9.0 : bf16
  %b = arith.constant 29.0 : bf16
  %tiny = arith.constant 1.0e-30 : bf16
  %size = math.absf %x : bf16
  %c = arith.mulf %size, %tiny : bf16
  %r = math.fma %a, %b, %c : bf16
  return %r : bf16
}
