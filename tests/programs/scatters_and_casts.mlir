// Tensor ops that upstream does not bufferize, and the shape and quant dialects.
// PRINTS: ( ( 3, 4 ), ( 0, 0 ), ( 1, 2 ) )
// PRINTS: ( ( 0, 1 ), ( 0, 0 ), ( 2, 0 ) )
// PRINTS: 1065353216
// PRINTS: 3
// PRINTS: 13
func.func @print(%t: tensor<3x2xi32>) {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0 : i32
  %all = vector.transfer_read %t[%c0, %c0], %pad : tensor<3x2xi32>, vector<3x2xi32>
  vector.print %all : vector<3x2xi32>
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %zeros = arith.constant dense<0> : tensor<3x2xi32>
  %rows = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %which = arith.constant dense<[[2], [0]]> : tensor<2x1xindex>
  %a = tensor.scatter %rows into %zeros[%which] scatter_dims([0]) unique
      : (tensor<2x2xi32>, tensor<3x2xi32>, tensor<2x1xindex>) -> tensor<3x2xi32>
  call @print(%a) : (tensor<3x2xi32>) -> ()
  %cells = arith.constant dense<[[[1]], [[2]]]> : tensor<2x1x1xi32>
  %points = arith.constant dense<[[0, 1], [2, 0]]> : tensor<2x2xi32>
  %b = tensor.scatter %cells into %zeros[%points] scatter_dims([0, 1]) unique
      : (tensor<2x1x1xi32>, tensor<3x2xi32>, tensor<2x2xi32>) -> tensor<3x2xi32>
  call @print(%b) : (tensor<3x2xi32>) -> ()

  %floats = arith.constant dense<[1.0, 1.4]> : tensor<2xf32>
  %bits = tensor.bitcast %floats : tensor<2xf32> to tensor<2xi32>
  %one = tensor.extract %bits[%c0] : tensor<2xi32>
  vector.print %one : i32

  %open = tensor.cast %b : tensor<3x2xi32> to tensor<?x?xi32>
  %shape = shape.shape_of %open : tensor<?x?xi32> -> tensor<2xindex>
  %height = shape.get_extent %shape, %c0 : tensor<2xindex>, index -> index
  vector.print %height : index

  %x = arith.constant 6.6 : f32
  %halves = quant.qcast %x : f32 to !quant.uniform<i8:f32, 0.5>
  %stored = quant.scast %halves : !quant.uniform<i8:f32, 0.5> to i8
  vector.print %stored : i8
  return
}
