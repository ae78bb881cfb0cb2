!m = tensor<?x?xf32>
func.func @matmul(%a: !m, %b: !m, %c: !m) -> !m {
  %d = linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m) -> !m
  return %d : !m
}
