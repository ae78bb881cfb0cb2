// No barrier stands between the threads' inits and the first arrival.
// ENDS: run 0 done
// ENDS: check 1 nvgpu.mbarrier.init
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %ticks = arith.constant 10000000 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %m = nvgpu.mbarrier.create -> <memorySpace = #gpu.address_space<workgroup>>
    nvgpu.mbarrier.init %m[%c0], %c1 : <memorySpace = #gpu.address_space<workgroup>>
    %first = arith.cmpi eq, %x, %c0 : index
    scf.if %first {
      nvgpu.mbarrier.arrive.expect_tx %m[%c0], %c0 : <memorySpace = #gpu.address_space<workgroup>>
    }
    %phase = arith.constant false
    nvgpu.mbarrier.try_wait.parity %m[%c0], %phase, %ticks : <memorySpace = #gpu.address_space<workgroup>>
    scf.if %first {
      gpu.printf "done\n"
    }
    gpu.terminator
  }
  return
}
