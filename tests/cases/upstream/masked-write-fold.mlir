func.func @f(%from: tensor<3xi32>, %into: tensor<3xi32>) -> tensor<3xi32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %first = vector.constant_mask [1] : vector<3xi1>
  %v = vector.transfer_read %from[%c0], %zero : tensor<3xi32>, vector<3xi32>
  %r = vector.transfer_write %v, %into[%c0], %first : vector<3xi32>, tensor<3xi32>
  return %r : tensor<3xi32>
}
