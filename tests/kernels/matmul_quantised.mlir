// Two weights of 4 bits in each byte, and a scale for each group of 32.
// CHECK: => tensor-core
!packed = tensor<24x32xi8>
!single = tensor<24x32x1xi8>
!grouped = tensor<24x2x32xf16>
func.func @linear(%x: tensor<5x64xf16>, %packed: !packed, %scales: tensor<24x2xf16>, %bias: tensor<5x24xf32>)
    -> tensor<5x24xf32> {
  %mask = arith.constant dense<15> : !packed
  %four = arith.constant dense<4> : !packed
  %low = arith.andi %packed, %mask : !packed
  %high = arith.shrui %packed, %four : !packed
  %lows = tensor.expand_shape %low [[0], [1, 2]] output_shape [24, 32, 1] : !packed into !single
  %highs = tensor.expand_shape %high [[0], [1, 2]] output_shape [24, 32, 1] : !packed into !single
  %pairs = tensor.concat dim(2) %lows, %highs : (!single, !single) -> tensor<24x32x2xi8>
  %rows = tensor.collapse_shape %pairs [[0], [1, 2]] : tensor<24x32x2xi8> into tensor<24x64xi8>
  %groups = tensor.expand_shape %rows [[0], [1, 2]] output_shape [24, 2, 32] : tensor<24x64xi8> into tensor<24x2x32xi8>
  %numbers = arith.sitofp %groups : tensor<24x2x32xi8> to !grouped
  %room = tensor.empty() : !grouped
  %factors = linalg.broadcast ins(%scales : tensor<24x2xf16>) outs(%room : !grouped) dimensions = [2]
  %scaled = arith.mulf %numbers, %factors : !grouped
  %weights = tensor.collapse_shape %scaled [[0], [1, 2]] : !grouped into tensor<24x64xf16>
  %y = linalg.contract indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]
      ins(%x, %weights : tensor<5x64xf16>, tensor<24x64xf16>) outs(%bias : tensor<5x24xf32>) -> tensor<5x24xf32>
  return %y : tensor<5x24xf32>
}
