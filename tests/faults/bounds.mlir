// Vector accesses and slices. Each mistake stays inside the allocation.
// OPTIONS: --block 4
!slice = memref<2x8xf32, strided<[16, 1], offset: ?>>
gpu.module @kernels {
  gpu.func @bounds(%x: memref<8x16xf32>, %y: memref<8x16xf32>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %c12 = arith.constant 12 : index
    %c16 = arith.constant 16 : index
    %c17 = arith.constant 17 : index
    %t = gpu.thread_id x
    %column = arith.muli %t, %c4 : index // WITH %c4 => %c1: out-of-bounds
    %v = vector.load %x[%c1, %column] {alignment = 16} : memref<8x16xf32>, vector<4xf32>
    %at = arith.addi %column, %c0 : index // WITH %c0 => %c1: out-of-bounds
    vector.store %v, %y[%c1, %at] : memref<8x16xf32>, vector<4xf32>
    %slice = memref.subview %x[2, %column] [2, 8] [1, 1] : memref<8x16xf32> to !slice
    %e = memref.load %slice[%c1, %c3] : !slice // WITH %c3 => %c4: out-of-bounds
    %left = arith.subi %c16, %column : index // WITH %c16 => %c17: out-of-bounds
    %mask = vector.create_mask %left : vector<8xi1>
    %zeros = arith.constant dense<0.0> : vector<8xf32>
    %m = vector.maskedload %x[%c3, %column], %mask, %zeros : memref<8x16xf32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
    %tile = vector.transfer_read %x[%c4, %column], %e {in_bounds = [true, false]} : memref<8x16xf32>, vector<2x8xf32> // WITH false => true: out-of-bounds
    %row = vector.extract %tile[1] : vector<8xf32> from vector<2x8xf32>
    %sum = arith.addf %m, %row : vector<8xf32>
    %own = arith.addi %t, %c4 : index // WITH %t => %c0: race
    vector.transfer_write %sum, %y[%own, %c12] : vector<8xf32>, memref<8x16xf32>
    gpu.return
  }
}
