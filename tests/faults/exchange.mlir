// Neighbours swap values through shared memory: within a warp, then between warps.
// OPTIONS: --grid 3 --block 64
!shared = memref<64xf16, #gpu.address_space<workgroup>>
gpu.module @kernels {
  gpu.func @exchange(%x: memref<3x64xf16>) workgroup(%s: !shared) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c32 = arith.constant 32 : index
    %c64 = arith.constant 64 : index
    %all = arith.constant -1 : i32
    %t = gpu.thread_id x
    %b = gpu.block_id x
    %v = memref.load %x[%b, %t] : memref<3x64xf16>
    memref.store %v, %s[%t] : !shared // WITHOUT: uninitialized
    nvvm.bar.warp.sync %all : i32 // WITHOUT: race
    %near = arith.xori %t, %c1 : index // WITH %c1 => %c32: race
    %w = memref.load %s[%near] : !shared
    nvvm.bar.warp.sync %all : i32 // WITHOUT: race
    memref.store %w, %s[%t] : !shared
    %some = arith.cmpi ult, %t, %c64 : index // WITH %c64 => %c32: divergent
    scf.if %some {
      gpu.barrier // WITHOUT: race
    }
    %far = arith.xori %t, %c32 : index // WITH xori => addi: out-of-bounds
    %u = memref.load %s[%far] : !shared
    memref.store %u, %x[%b, %t] : memref<3x64xf16> // WITH %b => %c0: race
    gpu.return
  }
}
