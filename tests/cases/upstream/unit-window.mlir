// RUN: mlir-opt %s --linalg-generalize-named-ops --linalg-fold-unit-extent-dims
// The window has 3 taps, and does not reach the input's last element.
func.func @convolve(%x: tensor<2x?x4xf32>, %w: tensor<5x?x3xf32>, %y: tensor<2x5x1xf32>) -> tensor<2x5x1xf32> {
  %r = linalg.conv_1d_ncw_fcw {strides = dense<2> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>}
      ins(%x, %w : tensor<2x?x4xf32>, tensor<5x?x3xf32>) outs(%y : tensor<2x5x1xf32>) -> tensor<2x5x1xf32>
  return %r : tensor<2x5x1xf32>
}
