// A 3x3 layer of ResNet-50's first stage, on its padded input.
func.func @convolution(%x: tensor<8x58x58x64xf32>, %w: tensor<3x3x64x64xf32>) -> tensor<8x56x56x64xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<8x56x56x64xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<8x56x56x64xf32>) -> tensor<8x56x56x64xf32>
  %y = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<8x58x58x64xf32>, tensor<3x3x64x64xf32>) outs(%zeros : tensor<8x56x56x64xf32>) -> tensor<8x56x56x64xf32>
  return %y : tensor<8x56x56x64xf32>
}
