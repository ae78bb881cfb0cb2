// Collectives of a warp need all the lanes that their masks name.
// OPTIONS: --block 64
gpu.module @kernels {
  gpu.func @collectives(%x: memref<64xi32>) kernel {
    %c16 = arith.constant 16 : index
    %i1 = arith.constant 1 : i32
    %i16 = arith.constant 16 : i32
    %i32 = arith.constant 32 : i32
    %i255 = arith.constant 255 : i32
    %i65535 = arith.constant 65535 : i32
    %t = gpu.thread_id x
    %v = memref.load %x[%t] : memref<64xi32>
    %lane = gpu.lane_id
    %low = arith.cmpi ult, %lane, %c16 : index
    scf.if %low {
      %most = nvvm.redux.sync max %v, %i65535 : i32 -> i32 // WITH %i65535 => %i255: divergent
      %odd = arith.trunci %most : i32 to i1
      %votes = nvvm.vote.sync ballot %i65535, %odd -> i32 // WITH %i65535 => %i255: divergent
      %other, %valid = gpu.shuffle xor %votes, %i1, %i16 : i32 // WITH %i16 => %i32: divergent
      memref.store %other, %x[%t] : memref<64xi32>
    }
    gpu.return
  }
}
