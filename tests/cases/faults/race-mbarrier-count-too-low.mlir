// Race: three threads arrive, but a phase ends with each, so the wait may end after the first.
!bar = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
func.func @gather(%x: memref<3xf32>, %y: memref<32xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1)
             workgroup(%shared : memref<3xf32, #gpu.address_space<workgroup>>) {
    %ticks = arith.constant 10000000 : index
    %false = arith.constant false
    %bar = nvgpu.mbarrier.create -> !bar
    %first = arith.cmpi eq, %tx, %c0 : index
    scf.if %first {
      nvgpu.mbarrier.init %bar[%c0], %c1 : !bar
    }
    gpu.barrier
    %gives = arith.cmpi ult, %tx, %c3 : index
    scf.if %gives {
      %v = memref.load %x[%tx] : memref<3xf32>
      memref.store %v, %shared[%tx] : memref<3xf32, #gpu.address_space<workgroup>>
      %token = nvgpu.mbarrier.arrive %bar[%c0] : !bar -> !nvgpu.mbarrier.token
    }
    %takes = arith.cmpi uge, %tx, %c32 : index
    scf.if %takes {
      nvgpu.mbarrier.try_wait.parity %bar[%c0], %false, %ticks : !bar
      %from = arith.remui %tx, %c3 : index
      %to = arith.subi %tx, %c32 : index
      %v = memref.load %shared[%from] : memref<3xf32, #gpu.address_space<workgroup>>
      memref.store %v, %y[%to] : memref<32xf32>
    }
    gpu.terminator
  }
  return
}
