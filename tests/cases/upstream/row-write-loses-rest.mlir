func.func @f(%rows: tensor<2x4xi32>, %x: i32) -> tensor<2x4xi32> {
  %c0 = arith.constant 0 : index
  %row = vector.broadcast %x : i32 to vector<4xi32>
  %r = vector.transfer_write %row, %rows[%c0, %c0] {in_bounds = [true]} : vector<4xi32>, tensor<2x4xi32>
  return %r : tensor<2x4xi32>
}
