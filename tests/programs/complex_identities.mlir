// Identities of algebra that floating point, or the logarithm's branch, does not keep.
// PRINTS: 0
// PRINTS: 0
// PRINTS: -2.28319
// PRINTS: inf
!z = complex<f32>
!zs = tensor<4x!z>

func.func @main() {
  %c0 = arith.constant 0 : index
  %small = complex.constant [1.0 : f32, 4.0 : f32] : !z
  %large = complex.constant [1.0e10 : f32, 0.0 : f32] : !z
  %empty = tensor.empty() : !zs
  %a = linalg.fill ins(%small : !z) outs(%empty : !zs) -> !zs
  %b = linalg.fill ins(%large : !z) outs(%empty : !zs) -> !zs
  %less = linalg.sub ins(%a, %b : !zs, !zs) outs(%empty : !zs) -> !zs
  %back = linalg.add ins(%less, %b : !zs, !zs) outs(%empty : !zs) -> !zs
  %first = tensor.extract %back[%c0] : !zs
  %across_ops = complex.re %first : !z
  vector.print %across_ops : f32

  %more = complex.add %small, %large : !z
  %again = complex.sub %more, %large : !z
  %in_one_block = complex.re %again : !z
  vector.print %in_one_block : f32

  %power = complex.exp %small : !z
  %logarithm = complex.log %power : !z
  %angle = complex.im %logarithm : !z
  vector.print %angle : f32

  %zero = complex.constant [0.0 : f32, 0.0 : f32] : !z
  %minus_zero = complex.neg %zero : !z
  %sum = complex.add %minus_zero, %zero : !z
  %plus_zero = complex.re %sum : !z
  %one = arith.constant 1.0 : f32
  %inverse = arith.divf %one, %plus_zero : f32
  %positive = arith.maximumf %inverse, %one : f32
  vector.print %positive : f32
  return
}
