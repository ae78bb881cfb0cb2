func.func @f(%x: tensor<1x1x1x1xf32>) -> (tensor<1x2x1x1xf32>, tensor<1x1x1xi32>) {
  %nan = arith.constant dense<0x7FC00000> : tensor<1x2x1x1xf32>
  %low = arith.constant dense<0xFF800000> : tensor<1x1x1x1xf32>
  %image = tosa.concat %nan, %x {axis = 1 : i32} : (tensor<1x2x1x1xf32>, tensor<1x1x1x1xf32>) -> tensor<1x3x1x1xf32>
  %most = tosa.max_pool2d %image {kernel = array<i64: 2, 1>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, nan_mode = IGNORE}
      : (tensor<1x3x1x1xf32>) -> tensor<1x2x1x1xf32>
  %row = tosa.concat %nan, %low {axis = 1 : i32} : (tensor<1x2x1x1xf32>, tensor<1x1x1x1xf32>) -> tensor<1x3x1x1xf32>
  %where = tosa.argmax %row {axis = 1 : i32, nan_mode = IGNORE} : (tensor<1x3x1x1xf32>) -> tensor<1x1x1xi32>
  return %most, %where : tensor<1x2x1x1xf32>, tensor<1x1x1xi32>
}
