// A transpose through shared memory. Its tile has no padding, so a warp reads a column from one
// bank. `lockstep profile` shows that; with a tile of 32x33 the conflicts are gone.
func.func @transpose(%x: memref<256x256xf32>, %y: memref<256x256xf32>) {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c32 = arith.constant 32 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c8, %gy = %c8, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c32, %sz = %c1)
             workgroup(%tile: memref<32x32xf32, #gpu.address_space<workgroup>>) {
    %top = arith.muli %by, %c32 : index
    %left = arith.muli %bx, %c32 : index
    %row = arith.addi %top, %ty : index
    %column = arith.addi %left, %tx : index
    %in = memref.load %x[%row, %column] : memref<256x256xf32>
    memref.store %in, %tile[%ty, %tx] : memref<32x32xf32, #gpu.address_space<workgroup>>
    gpu.barrier
    %out = memref.load %tile[%tx, %ty] : memref<32x32xf32, #gpu.address_space<workgroup>>
    %new_row = arith.addi %left, %ty : index
    %new_column = arith.addi %top, %tx : index
    memref.store %out, %y[%new_row, %new_column] : memref<256x256xf32>
    gpu.terminator
  }
  return
}
