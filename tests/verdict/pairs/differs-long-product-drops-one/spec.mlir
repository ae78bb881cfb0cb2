// The plain version.
func.func @product(%x: tensor<4x5000xbf16>) -> tensor<4xbf16> {
  %one = arith.constant dense<1.0> : tensor<4xbf16>
  %y = linalg.reduce {arith.mulf} ins(%x : tensor<4x5000xbf16>) outs(%one : tensor<4xbf16>) dimensions = [1]
  return %y : tensor<4xbf16>
}
