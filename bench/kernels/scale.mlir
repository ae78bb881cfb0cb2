!matrix = tensor<8192x8192xf32>
func.func @scale(%x: !matrix) -> !matrix {
  %factor = arith.constant dense<1.5> : !matrix
  %y = arith.mulf %x, %factor : !matrix
  return %y : !matrix
}
