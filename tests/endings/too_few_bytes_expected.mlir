// ENDS: run 1 its copies brought 128 bytes more than expect_tx announced
!tile = memref<8x8xf32, 3>
!map = !nvgpu.tensormap.descriptor<tensor = !tile, swizzle = none, l2promo = none, oob = zero, interleave = none>
!barrier = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
memref.global "private" @tile : !tile

func.func @main(%data: memref<8x8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %half = arith.constant 128 : index
  %ticks = arith.constant 10000000 : index
  %any = memref.cast %data : memref<8x8xf32> to memref<*xf32>
  %map = nvgpu.tma.create.descriptor %any box[%c8, %c8] : memref<*xf32> -> !map
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %tile = memref.get_global @tile : !tile
    %m = nvgpu.mbarrier.create -> !barrier
    nvgpu.mbarrier.init %m[%c0], %c1 : !barrier
    nvgpu.tma.async.load %map[%c0, %c0], %m[%c0] to %tile : !map, !barrier -> !tile
    nvgpu.mbarrier.arrive.expect_tx %m[%c0], %half : !barrier
    %phase = arith.constant false
    nvgpu.mbarrier.try_wait.parity %m[%c0], %phase, %ticks : !barrier
    gpu.terminator
  }
  return
}
