// A product through nvgpu's warpgroup ops: A comes by TMA and B from threads, and C leaves by TMA.
!a = memref<64x64xf16, 3>
!c = memref<64x64xf32, 3>
!map = !nvgpu.tensormap.descriptor<tensor = !a, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!plain = !nvgpu.tensormap.descriptor<tensor = !c, swizzle = none, l2promo = none, oob = zero, interleave = none>
!bar = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
!matrix = !nvgpu.warpgroup.descriptor<tensor = !a>
!sums = !nvgpu.warpgroup.accumulator<fragmented = vector<64x64xf32>>
memref.global "private" @a : !a {alignment = 1024}
memref.global "private" @b : !a {alignment = 1024}
memref.global "private" @c : !c {alignment = 1024}
func.func @product(%A: memref<64x64xf16>, %B: memref<64x64xf16>, %C: memref<64x64xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c4096 = arith.constant 4096 : index
  %c8192 = arith.constant 8192 : index
  %any_a = memref.cast %A : memref<64x64xf16> to memref<*xf16>
  %any_c = memref.cast %C : memref<64x64xf32> to memref<*xf32>
  %map_a = nvgpu.tma.create.descriptor %any_a box[%c64, %c64] : memref<*xf16> -> !map
  %map_c = nvgpu.tma.create.descriptor %any_c box[%c64, %c64] : memref<*xf32> -> !plain
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1) {
    %false = arith.constant false
    %a = memref.get_global @a : !a
    %b = memref.get_global @b : !a
    %c = memref.get_global @c : !c
    %bar = nvgpu.mbarrier.create -> !bar
    %first = arith.cmpi eq, %t, %c0 : index
    nvgpu.mbarrier.init %bar[%c0], %c1, predicate = %first : !bar // WITH %c1 => %c2: deadlock
    nvgpu.mbarrier.arrive.expect_tx %bar[%c0], %c8192, predicate = %first : !bar // WITH %c8192 => %c4096: deadlock
    nvgpu.tma.async.load %map_a[%c0, %c0], %bar[%c0] to %a, predicate = %first : !map, !bar -> !a // WITH %map_a[%c0 => %map_a[%c1: out-of-bounds
    scf.for %i = %t to %c4096 step %c128 {
      %row = arith.divui %i, %c64 : index
      %column = arith.remui %i, %c64 : index
      %phase = arith.remui %row, %c8 : index
      %shift = arith.muli %phase, %c8 : index
      %swizzled = arith.xori %column, %shift : index
      %v = memref.load %B[%row, %column] : memref<64x64xf16>
      memref.store %v, %b[%row, %swizzled] : !a // WITHOUT: uninitialized
    }
    nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>} // WITHOUT: race
    gpu.barrier // WITHOUT: race
    nvgpu.mbarrier.try_wait.parity %bar[%c0], %false, %c8192 : !bar // WITHOUT: race
    %left = nvgpu.warpgroup.generate.descriptor %a, %map_a : !a, !map -> !matrix
    %right = nvgpu.warpgroup.generate.descriptor %b, %map_a : !a, !map -> !matrix
    %zero = nvgpu.warpgroup.mma.init.accumulator -> !sums
    %sums = nvgpu.warpgroup.mma %left, %right, %zero {transposeB} : !matrix, !matrix, !sums -> !sums
    nvvm.wgmma.wait.group.sync.aligned 0 // WITHOUT: race
    nvgpu.warpgroup.mma.store %sums, %c : !sums to !c
    nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>} // WITHOUT: race
    gpu.barrier // WITHOUT: race
    scf.if %first {
      nvgpu.tma.async.store %c to %map_c[%c0, %c0] : !c -> !plain
      nvvm.cp.async.bulk.commit.group // WITHOUT: race
      nvvm.cp.async.bulk.wait_group 0 {read} // WITHOUT: race
      %nothing = arith.constant 0.0 : f32
      memref.store %nothing, %c[%c1, %c1] : !c
    }
    gpu.terminator
  }
  return
}
