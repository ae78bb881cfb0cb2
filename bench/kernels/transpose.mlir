!matrix = tensor<8192x8192xf32>
func.func @transpose(%x: !matrix) -> !matrix {
  %empty = tensor.empty() : !matrix
  %y = linalg.transpose ins(%x : !matrix) outs(%empty : !matrix) permutation = [1, 0]
  return %y : !matrix
}
