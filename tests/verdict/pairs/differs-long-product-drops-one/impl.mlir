// Bug: the last factor is left out. On most inputs, both products are 0 or infinite.
// Shown by: all -1: -1 against 1.
func.func @product(%x: tensor<4x5000xbf16>) -> tensor<4xbf16> {
  %one = arith.constant dense<1.0> : tensor<4xbf16>
  %most = tensor.extract_slice %x[0, 0] [4, 4999] [1, 1] : tensor<4x5000xbf16> to tensor<4x4999xbf16>
  %y = linalg.reduce {arith.mulf} ins(%most : tensor<4x4999xbf16>) outs(%one : tensor<4xbf16>) dimensions = [1]
  return %y : tensor<4xbf16>
}
