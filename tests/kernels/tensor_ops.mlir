// CHECK: --entry reshapes => ...
// CHECK: --entry generated => ...
// CHECK: --entry flipped_and_repeated => ...
// CHECK: --entry minus_itself => ...
// CHECK: --entry empty_parts => ...
// CHECK: --entry tosa_mix => ...
// CHECK: --entry packed => ...
func.func @reshapes(%x: tensor<?x12xf32>) -> (tensor<?xf32>, tensor<?x3x4xf32>, tensor<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c12 = arith.constant 12 : index
  %rows = tensor.dim %x, %c0 : tensor<?x12xf32>
  %y = arith.mulf %x, %x : tensor<?x12xf32>
  %flat = tensor.collapse_shape %y [[0, 1]] : tensor<?x12xf32> into tensor<?xf32>
  %deep = tensor.expand_shape %x [[0], [1, 2]] output_shape [%rows, 3, 4] : tensor<?x12xf32> into tensor<?x3x4xf32>
  %shape = tensor.from_elements %c12, %rows : tensor<2xindex>
  %other = tensor.reshape %y(%shape) : (tensor<?x12xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  return %flat, %deep, %other : tensor<?xf32>, tensor<?x3x4xf32>, tensor<?x?xf32>
}
func.func @generated(%x: tensor<6xindex>, %v: index) -> tensor<6x5xindex> {
  %c2 = arith.constant 2 : index
  %changed = tensor.insert %v into %x[%c2] : tensor<6xindex>
  %y = tensor.generate {
  ^bb0(%i: index, %j: index):
    %e = tensor.extract %changed[%i] : tensor<6xindex>
    %sum = arith.addi %e, %j : index
    tensor.yield %sum : index
  } : tensor<6x5xindex>
  return %y : tensor<6x5xindex>
}
// One map has a negative stride, and the other has none at all.
func.func @flipped_and_repeated(%x: memref<70xf32>, %y: memref<70xf32>, %z: memref<140xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (69 - i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : memref<70xf32>) outs(%y : memref<70xf32>) {
  ^bb0(%e: f32, %unused: f32):
    linalg.yield %e : f32
  }
  linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 2)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%y : memref<70xf32>) outs(%z : memref<140xf32>) {
  ^bb0(%e: f32, %unused: f32):
    linalg.yield %e : f32
  }
  return
}
func.func @minus_itself(%x: tensor<?xi32>) -> tensor<?xi32> {
  %zero = arith.subi %x, %x : tensor<?xi32>
  return %zero : tensor<?xi32>
}
func.func @empty_parts(%x: tensor<3xf32>, %none: tensor<0xf32>) -> (tensor<3xf32>, tensor<2xf32>) {
  %one = arith.constant 1.0 : f32
  %joined = tensor.concat dim(0) %x, %none : (tensor<3xf32>, tensor<0xf32>) -> tensor<3xf32>
  %padded = tensor.pad %none low[2] high[0] {
  ^bb0(%i: index):
    tensor.yield %one : f32
  } : tensor<0xf32> to tensor<2xf32>
  return %joined, %padded : tensor<3xf32>, tensor<2xf32>
}
func.func @tosa_mix(%x: tensor<1x8x8x?xf32>, %y: tensor<2x8x8x3xf32>) -> (tensor<1x8x8x?xf32>, tensor<2x4x4x3xf32>, tensor<2x8x8xi32>, tensor<8x48xf32>) {
  %zp = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %twice = tosa.add %x, %x : (tensor<1x8x8x?xf32>, tensor<1x8x8x?xf32>) -> tensor<1x8x8x?xf32>
  %pooled = tosa.avg_pool2d %y, %zp, %zp {acc_type = f32, kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>}
      : (tensor<2x8x8x3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x4x4x3xf32>
  %best = tosa.argmax %y {axis = 3 : i32} : (tensor<2x8x8x3xf32>) -> tensor<2x8x8xi32>
  %turned = tosa.transpose %y {perms = array<i32: 1, 0, 3, 2>} : (tensor<2x8x8x3xf32>) -> tensor<8x2x3x8xf32>
  %shape = tosa.const_shape {values = dense<[8, 48]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %flat = tosa.reshape %turned, %shape : (tensor<8x2x3x8xf32>, !tosa.shape<2>) -> tensor<8x48xf32>
  %back = tosa.reverse %flat {axis = 1 : i32} : (tensor<8x48xf32>) -> tensor<8x48xf32>
  return %twice, %pooled, %best, %back : tensor<1x8x8x?xf32>, tensor<2x4x4x3xf32>, tensor<2x8x8xi32>, tensor<8x48xf32>
}
func.func @packed(%x: tensor<13x16xf32>) -> (tensor<4x2x4x8xf32>, tensor<13x16xf32>) {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<4x2x4x8xf32>
  %tiles = linalg.pack %x padding_value(%zero : f32) inner_dims_pos = [0, 1] inner_tiles = [4, 8] into %empty : tensor<13x16xf32> -> tensor<4x2x4x8xf32>
  %negated = arith.negf %tiles : tensor<4x2x4x8xf32>
  %y = linalg.unpack %negated inner_dims_pos = [0, 1] inner_tiles = [4, 8] into %x : tensor<4x2x4x8xf32> -> tensor<13x16xf32>
  return %tiles, %y : tensor<4x2x4x8xf32>, tensor<13x16xf32>
}

// Upstream's folding of unit dimensions breaks this.
// CHECK: --entry padded_twice => ...
func.func @padded_twice(%x: tensor<?x8x3xf16>) -> tensor<1x?x12x7xf16> {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f16
  %two = arith.constant 2.0 : f16
  %n = tensor.dim %x, %c0 : tensor<?x8x3xf16>
  %empty = tensor.empty(%n) : tensor<1x?x8x3xf16>
  %wide = linalg.broadcast ins(%x : tensor<?x8x3xf16>) outs(%empty : tensor<1x?x8x3xf16>) dimensions = [0]
  %once = tensor.pad %wide low[0, 0, 0, 2] high[0, 0, 0, 2] {
  ^bb0(%i: index, %j: index, %k: index, %l: index):
    tensor.yield %one : f16
  } : tensor<1x?x8x3xf16> to tensor<1x?x8x7xf16>
  %twice = tensor.pad %once low[0, 0, 1, 0] high[0, 0, 3, 0] {
  ^bb0(%i: index, %j: index, %k: index, %l: index):
    tensor.yield %two : f16
  } : tensor<1x?x8x7xf16> to tensor<1x?x12x7xf16>
  return %twice : tensor<1x?x12x7xf16>
}
