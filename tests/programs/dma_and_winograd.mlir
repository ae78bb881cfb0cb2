// A tile goes to fast memory and back by strided transfers; a convolution takes Winograd's way.
// PRINTS: ( 0, 8, 9, 10, 0, 0, 0, 14, 15, 16, 0, 0 )
// PRINTS: ( ( 5, 6 ), ( 9, 10 ) )
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c6 = arith.constant 6 : index
  %count = vector.step : vector<24xindex>
  %numbers = arith.index_cast %count : vector<24xindex> to vector<24xi32>
  %grid = vector.shape_cast %numbers : vector<24xi32> to vector<4x6xi32>
  %from = memref.alloc() : memref<4x6xi32>
  vector.store %grid, %from[%c0, %c0] : memref<4x6xi32>, vector<4x6xi32>
  %zeros = arith.constant dense<0> : vector<12xi32>
  %to = memref.alloc() : memref<12xi32>
  vector.store %zeros, %to[%c0] : memref<12xi32>, vector<12xi32>
  %tile = memref.alloc() : memref<2x3xi32, 1>
  %tag = memref.alloc() : memref<1xi32>
  memref.dma_start %from[%c1, %c2], %tile[%c0, %c0], %c6, %tag[%c0], %c6, %c3 : memref<4x6xi32>, memref<2x3xi32, 1>, memref<1xi32>
  memref.dma_wait %tag[%c0], %c6 : memref<1xi32>
  affine.dma_start %tile[0, 0], %to[1], %tag[0], %c6, %c6, %c3 : memref<2x3xi32, 1>, memref<12xi32>, memref<1xi32>
  affine.dma_wait %tag[0], %c6 : memref<1xi32>
  %copied = vector.load %to[%c0] : memref<12xi32>, vector<12xi32>
  vector.print %copied : vector<12xi32>

  %zero = arith.constant 0.0 : f32
  %centre = arith.constant dense<[[[[0.0], [0.0], [0.0]], [[0.0], [1.0], [0.0]], [[0.0], [0.0], [0.0]]]]> : tensor<1x3x3x1xf32>
  %image = arith.constant dense<[[[[0.0], [1.0], [2.0], [3.0]], [[4.0], [5.0], [6.0], [7.0]], [[8.0], [9.0], [10.0], [11.0]], [[12.0], [13.0], [14.0], [15.0]]]]> : tensor<1x4x4x1xf32>
  %a = tensor.empty() : tensor<4x4x1x1xf32>
  %filter = linalg.winograd_filter_transform fmr(F_2_3) ins(%centre : tensor<1x3x3x1xf32>) outs(%a : tensor<4x4x1x1xf32>) -> tensor<4x4x1x1xf32>
  %b = tensor.empty() : tensor<4x4x1x1x1x1xf32>
  %input = linalg.winograd_input_transform fmr(F_2_3) ins(%image : tensor<1x4x4x1xf32>) outs(%b : tensor<4x4x1x1x1x1xf32>) -> tensor<4x4x1x1x1x1xf32>
  %factors = tensor.expand_shape %filter [[0], [1], [2], [3, 4, 5]] output_shape [4, 4, 1, 1, 1, 1] : tensor<4x4x1x1xf32> into tensor<4x4x1x1x1x1xf32>
  %product = arith.mulf %input, %factors : tensor<4x4x1x1x1x1xf32>
  %c = tensor.splat %zero : tensor<1x2x2x1xf32>
  %output = linalg.winograd_output_transform fmr(F_2_3) ins(%product : tensor<4x4x1x1x1x1xf32>) outs(%c : tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32>
  %square = tensor.collapse_shape %output [[0, 1], [2, 3]] : tensor<1x2x2x1xf32> into tensor<2x2xf32>
  %result = vector.transfer_read %square[%c0, %c0], %zero : tensor<2x2xf32>, vector<2x2xf32>
  vector.print %result : vector<2x2xf32>
  return
}
