func.func @f(%m: memref<2x3xi32>, %x: i32, %second: i1) {
  %c0 = arith.constant 0 : index
  %row = arith.index_castui %second : i1 to index
  %v = vector.transfer_read %m[%c0, %c0], %x {in_bounds = [true, true]} : memref<2x3xi32>, vector<2x3xi32>
  %w = vector.insert %x, %v[%row, 1] : i32 into vector<2x3xi32>
  %part = vector.extract %w[%row] : vector<3xi32> from vector<2x3xi32>
  vector.store %part, %m[%c0, %c0] : memref<2x3xi32>, vector<3xi32>
  return
}
