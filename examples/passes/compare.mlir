// How far a cursor is behind its end, and whether it has anything left. `canonicalize` gets the latter wrong.
func.func @progress(%end: index, %cursor: index, %weights: tensor<8xf32>) -> (tensor<8xf32>, i1) {
  %zero = index.constant 0
  %left = index.sub %end, %cursor
  %any = index.cmp ugt(%left, %zero)
  %squares = arith.mulf %weights, %weights : tensor<8xf32>
  %chosen = arith.select %any, %squares, %weights : tensor<8xf32>
  return %chosen, %any : tensor<8xf32>, i1
}
