// CHECK: --entry nchw => contraction
// CHECK: --entry depthwise => column-reduction
// CHECK: --entry padded => contraction
// CHECK: --entry many_channels => contraction
func.func @nchw(%x: memref<2x5x17x20xf64>, %w: memref<9x5x3x2xf64>, %y: memref<2x9x7x18xf64>) {
  linalg.conv_2d_nchw_fchw {strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
      ins(%x, %w : memref<2x5x17x20xf64>, memref<9x5x3x2xf64>) outs(%y : memref<2x9x7x18xf64>)
  return
}
func.func @depthwise(%x: memref<1x12x12x24xf32>, %w: memref<3x3x24xf32>, %y: memref<1x10x10x24xf32>) {
  linalg.depthwise_conv_2d_nhwc_hwc ins(%x, %w : memref<1x12x12x24xf32>, memref<3x3x24xf32>) outs(%y : memref<1x10x10x24xf32>)
  return
}
func.func @padded(%x: tensor<1x9x9x8xf32>, %w: tensor<16x3x3x8xf32>, %bias: tensor<16xf32>) -> tensor<1x9x9x16xf32> {
  %zp = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %y = tosa.conv2d %x, %w, %bias, %zp, %zp {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
      : (tensor<1x9x9x8xf32>, tensor<16x3x3x8xf32>, tensor<16xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x9x9x16xf32>
  return %y : tensor<1x9x9x16xf32>
}
func.func @many_channels(%x: memref<2x11x13x47xf32>, %w: memref<3x3x47x21xf32>, %y: memref<2x5x9x21xf32>) {
  linalg.conv_2d_nhwc_hwcf {strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
      ins(%x, %w : memref<2x11x13x47xf32>, memref<3x3x47x21xf32>) outs(%y : memref<2x5x9x21xf32>)
  return
}
