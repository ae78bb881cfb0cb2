// Any divisor may be zero.
func.func @divide(%a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
  %q = arith.divsi %a, %b : tensor<4xi32>
  return %q : tensor<4xi32>
}
