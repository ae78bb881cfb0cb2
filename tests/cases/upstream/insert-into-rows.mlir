func.func @f(%m: memref<5x2xf32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %v = vector.transfer_read %m[%c0, %c0], %zero {in_bounds = [true, true]} : memref<5x2xf32>, vector<5x2xf32>
  %w = vector.insert %x, %v [2, 1] : f32 into vector<5x2xf32>
  %twice = arith.addf %w, %w : vector<5x2xf32>
  vector.transfer_write %twice, %m[%c0, %c0] {in_bounds = [true, true]} : vector<5x2xf32>, memref<5x2xf32>
  return
}
