// A variable, a branch, a scatter and an unsigned cast, as TOSA exporters write them.
// PRINTS: ( 1, 200, 3 )
tosa.variable @state = dense<[[[1.0], [-2.0], [-3.0]]]> : tensor<1x3x1xf32>

func.func @main() {
  %true = "tosa.const"() <{values = dense<true> : tensor<i1>}> : () -> tensor<i1>
  %where = "tosa.const"() <{values = dense<1> : tensor<1x1xi32>}> : () -> tensor<1x1xi32>
  %byte = "tosa.const"() <{values = dense<200> : tensor<1x1x1xui8>}> : () -> tensor<1x1x1xui8>
  %update = tosa.cast %byte : (tensor<1x1x1xui8>) -> tensor<1x1x1xf32>
  %x = tosa.variable_read @state : tensor<1x3x1xf32>
  %y = tosa.cond_if %true : tensor<i1> -> tensor<1x3x1xf32> {
    %size = tosa.abs %x : (tensor<1x3x1xf32>) -> tensor<1x3x1xf32>
    tosa.yield %size : tensor<1x3x1xf32>
  } else {
    tosa.yield %x : tensor<1x3x1xf32>
  }
  %z = tosa.scatter %y, %where, %update
      : (tensor<1x3x1xf32>, tensor<1x1xi32>, tensor<1x1x1xf32>) -> tensor<1x3x1xf32>

  %c0 = arith.constant 0 : index
  %pad = arith.constant 0.0 : f32
  %flat = tensor.collapse_shape %z [[0, 1, 2]] : tensor<1x3x1xf32> into tensor<3xf32>
  %all = vector.transfer_read %flat[%c0], %pad : tensor<3xf32>, vector<3xf32>
  vector.print %all : vector<3xf32>
  return
}
