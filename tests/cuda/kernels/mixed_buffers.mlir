// Static buffers of three alignments, the least aligned first.
!few = memref<3xi32, #gpu.address_space<workgroup>>
!tile = memref<256xi32, #gpu.address_space<workgroup>>
!some = memref<24xi32, #gpu.address_space<workgroup>>
func.func @mixed(%x: memref<3xi32>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c3, %sy = %c1, %sz = %c1)
             workgroup(%few: !few, %tile: !tile, %some: !some) {
    %mine = memref.load %x[%t] : memref<3xi32>
    memref.store %mine, %few[%t] : !few
    memref.store %mine, %tile[%t] : !tile
    memref.store %mine, %some[%t] : !some
    nvvm.barrier0
    %other = arith.subi %c2, %t : index
    %first = memref.load %few[%other] : !few
    %second = memref.load %tile[%other] : !tile
    %third = memref.load %some[%other] : !some
    %part = arith.addi %first, %second : i32
    %sum = arith.addi %part, %third : i32
    memref.store %sum, %x[%t] : memref<3xi32>
    gpu.terminator
  }
  return
}
