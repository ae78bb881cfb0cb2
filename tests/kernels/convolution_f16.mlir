// CHECK: => tensor-core-convolution
func.func @convolution(%x: tensor<2x11x11x24xf16>, %w: tensor<3x3x24x40xf16>) -> tensor<2x9x9x40xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<2x9x9x40xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<2x9x9x40xf32>) -> tensor<2x9x9x40xf32>
  %y = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<2x11x11x24xf16>, tensor<3x3x24x40xf16>) outs(%zeros : tensor<2x9x9x40xf32>) -> tensor<2x9x9x40xf32>
  return %y : tensor<2x9x9x40xf32>
}
