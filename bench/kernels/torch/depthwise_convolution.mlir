module {
  func.func @main(%arg0: tensor<2x144x56x56xf32>, %arg1: tensor<144x1x3x3xf32>) -> tensor<2x144x56x56xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %padded = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg2: index, %arg3: index, %arg4: index, %arg5: index):
      tensor.yield %cst : f32
    } : tensor<2x144x56x56xf32> to tensor<2x144x58x58xf32>
    %0 = tensor.empty() : tensor<2x144x56x56xf32>
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x144x56x56xf32>) -> tensor<2x144x56x56xf32>
    %collapsed = tensor.collapse_shape %arg1 [[0, 1], [2], [3]] : tensor<144x1x3x3xf32> into tensor<144x3x3xf32>
    %2 = linalg.depthwise_conv_2d_nchw_chw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %collapsed : tensor<2x144x58x58xf32>, tensor<144x3x3xf32>) outs(%1 : tensor<2x144x56x56xf32>) -> tensor<2x144x56x56xf32>
    return %2 : tensor<2x144x56x56xf32>
  }
}
