// CHECK: --entry masked => parallel-loop
// CHECK: --entry shuffled => serial
// CHECK: --entry on_tensors => ...
func.func @masked(%x: memref<?xf32>, %y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %zeros = arith.constant dense<0.0> : vector<8xf32>
  %size = memref.dim %x, %c0 : memref<?xf32>
  scf.for %i = %c0 to %size step %c8 {
    %left = arith.subi %size, %i : index
    %mask = vector.create_mask %left : vector<8xi1>
    %v = vector.maskedload %x[%i], %mask, %zeros : memref<?xf32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
    %w = vector.fma %v, %v, %v : vector<8xf32>
    %e = math.tanh %w : vector<8xf32>
    vector.maskedstore %y[%i], %mask, %e : memref<?xf32>, vector<8xi1>, vector<8xf32>
  }
  return
}
func.func @shuffled(%x: memref<4x4xf32>, %y: memref<4x4xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0.0 : f32
  %zeros = arith.constant dense<0.0> : vector<4xf32>
  %all = arith.constant dense<true> : vector<4xi1>
  %where = arith.constant dense<[3, 0, 2, 1]> : vector<4xi32>
  %m = vector.transfer_read %x[%c0, %c0], %pad : memref<4x4xf32>, vector<4x4xf32>
  %t = vector.transpose %m, [1, 0] : vector<4x4xf32> to vector<4x4xf32>
  %rows = vector.multi_reduction <add>, %t, %zeros [1] : vector<4x4xf32> to vector<4xf32>
  %picked = vector.gather %x[%c0, %c0] [%where], %all, %zeros : memref<4x4xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %outer = vector.outerproduct %rows, %picked, %t : vector<4xf32>, vector<4xf32>
  %scanned, %last = vector.scan <add>, %outer, %zeros {inclusive = true, reduction_dim = 1 : i64} : vector<4x4xf32>, vector<4xf32>
  %rooted = math.absf %scanned : vector<4x4xf32>
  %part = vector.extract_strided_slice %m {offsets = [1, 1], sizes = [2, 2], strides = [1, 1]} : vector<4x4xf32> to vector<2x2xf32>
  %patched = vector.insert_strided_slice %part, %rooted {offsets = [0, 2], strides = [1, 1]} : vector<2x2xf32> into vector<4x4xf32>
  vector.transfer_write %patched, %y[%c0, %c0] : vector<4x4xf32>, memref<4x4xf32>
  %mixed = vector.shuffle %last, %rows [0, 5, 2, 7] : vector<4xf32>, vector<4xf32>
  %most = vector.reduction <maximumf>, %mixed : vector<4xf32> into f32
  return %most : f32
}
func.func @on_tensors(%x: tensor<5x7xi32>) -> tensor<5x7xi32> {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %pad = arith.constant 9 : i32
  %mask = vector.create_mask %c3, %c3 : vector<4x8xi1>
  %v = vector.mask %mask { vector.transfer_read %x[%c0, %c3], %pad : tensor<5x7xi32>, vector<4x8xi32> } : vector<4x8xi1> -> vector<4x8xi32>
  %y = vector.transfer_write %v, %x[%c3, %c0] : vector<4x8xi32>, tensor<5x7xi32>
  return %y : tensor<5x7xi32>
}
