// One warp produces and another consumes, over two named barriers.
// OPTIONS: --grid 2 --block 64
!shared = memref<32xf32, #gpu.address_space<workgroup>>
gpu.module @kernels {
  gpu.func @named_barriers(%x: memref<2x4x32xf32>) workgroup(%s: !shared) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %c31 = arith.constant 31 : index
    %c32 = arith.constant 32 : index
    %i1 = arith.constant 1 : i32
    %i2 = arith.constant 2 : i32
    %i3 = arith.constant 3 : i32
    %i64 = arith.constant 64 : i32
    %t = gpu.thread_id x
    %b = gpu.block_id x
    %lane = gpu.lane_id
    %produces = arith.cmpi ult, %t, %c32 : index
    scf.for %round = %c0 to %c4 step %c1 {
      scf.if %produces {
        nvvm.barrier id = %i1 number_of_threads = %i64 // WITHOUT: race
        %v = memref.load %x[%b, %round, %lane] : memref<2x4x32xf32>
        memref.store %v, %s[%lane] : !shared
        nvvm.barrier.arrive id = %i2 number_of_threads = %i64 // WITH %i2 => %i3: deadlock
      } else {
        nvvm.barrier.arrive id = %i1 number_of_threads = %i64 // WITHOUT: deadlock
        nvvm.barrier id = %i2 number_of_threads = %i64 // WITHOUT: race
        %mirror = arith.subi %c31, %lane : index
        %v = memref.load %s[%mirror] : !shared
        memref.store %v, %x[%b, %round, %lane] : memref<2x4x32xf32>
      }
    }
    gpu.return
  }
}
