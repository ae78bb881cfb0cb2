// Reshapes, slices, concatenations and paddings make no launches of their own.
// CHECK: --entry rotate => elementwise
// CHECK: --entry reshaped_softmax => row-reduction
// CHECK: --entry padded_pool => column-reduction
// CHECK: --entry append => elementwise
// CHECK: --entry scatter => elementwise one-block
!half = tensor<6x8xf16>
!whole = tensor<6x16xf16>
func.func @rotate(%x: !whole, %sine: !whole) -> !whole {
  %low = tensor.extract_slice %x[0, 0] [6, 8] [1, 1] : !whole to !half
  %high = tensor.extract_slice %x[0, 8] [6, 8] [1, 1] : !whole to !half
  %negated = arith.negf %high : !half
  %rotated = tensor.concat dim(1) %negated, %low : (!half, !half) -> !whole
  %scaled = arith.mulf %rotated, %sine : !whole
  return %scaled : !whole
}

func.func @reshaped_softmax(%x: tensor<6x40xf32>) -> tensor<2x3xf32> {
  %low = arith.constant dense<0xFF800000> : tensor<6xf32>
  %zero = arith.constant 0.0 : f32
  %top = linalg.reduce { arith.maximumf } ins(%x : tensor<6x40xf32>) outs(%low : tensor<6xf32>) dimensions = [1]
  %room = tensor.empty() : tensor<6x40xf32>
  %tops = linalg.broadcast ins(%top : tensor<6xf32>) outs(%room : tensor<6x40xf32>) dimensions = [1]
  %shifted = arith.subf %x, %tops : tensor<6x40xf32>
  %powers = math.exp %shifted : tensor<6x40xf32>
  %heads = tensor.expand_shape %powers [[0, 1], [2]] output_shape [2, 3, 40] : tensor<6x40xf32> into tensor<2x3x40xf32>
  %empty = tensor.empty() : tensor<2x3xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<2x3xf32>) -> tensor<2x3xf32>
  %sums = linalg.reduce { arith.addf } ins(%heads : tensor<2x3x40xf32>) outs(%zeros : tensor<2x3xf32>) dimensions = [2]
  return %sums : tensor<2x3xf32>
}

!pooled = tensor<1x3x5x5xf32>
func.func @padded_pool(%x: tensor<1x3x10x10xf32>) -> !pooled {
  %low = arith.constant 0xFF800000 : f32
  %padded = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %h: index, %w: index):
    tensor.yield %low : f32
  } : tensor<1x3x10x10xf32> to tensor<1x3x12x12xf32>
  %window = tensor.empty() : tensor<3x3xf32>
  %empty = tensor.empty() : !pooled
  %lows = linalg.fill ins(%low : f32) outs(%empty : !pooled) -> !pooled
  %tops = linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>}
      ins(%padded, %window : tensor<1x3x12x12xf32>, tensor<3x3xf32>) outs(%lows : !pooled) -> !pooled
  return %tops : !pooled
}

func.func @append(%cache: tensor<2x5x8xi32>, %token: tensor<2x1x8xi32>) -> tensor<2x6x8xi32> {
  %longer = tensor.concat dim(1) %cache, %token : (tensor<2x5x8xi32>, tensor<2x1x8xi32>) -> tensor<2x6x8xi32>
  return %longer : tensor<2x6x8xi32>
}

!table = tensor<1x9x20xf32>
func.func @scatter(%table: !table, %at: tensor<1x3xi32>, %rows: tensor<1x3x20xf32>) -> !table {
  %changed = tosa.scatter %table, %at, %rows : (!table, tensor<1x3xi32>, tensor<1x3x20xf32>) -> !table
  return %changed : !table
}
