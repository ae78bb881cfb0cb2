!matrix = tensor<8192x8192xf32>
func.func @add(%a: !matrix, %b: !matrix) -> !matrix {
  %sum = arith.addf %a, %b : !matrix
  return %sum : !matrix
}
