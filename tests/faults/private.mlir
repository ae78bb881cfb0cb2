// Private buffers start out undefined.
// OPTIONS: --block 40
!private = memref<2xf32, #gpu.address_space<private>>
gpu.module @kernels {
  gpu.func @private(%x: memref<40xf32>) private(%mine: !private) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %t = gpu.thread_id x
    %v = memref.load %x[%t] : memref<40xf32>
    %slot = arith.remui %t, %c2 : index
    memref.store %v, %mine[%c0] : !private
    memref.store %v, %mine[%c1] : !private // WITHOUT: uninitialized
    %stack = memref.alloca() : memref<2xf32>
    memref.store %v, %stack[%slot] : memref<2xf32> // WITH %slot => %c0: uninitialized
    %p = memref.load %mine[%slot] : !private
    %q = memref.load %stack[%slot] : memref<2xf32>
    %r = arith.mulf %p, %q : f32
    memref.store %r, %x[%t] : memref<40xf32>
    gpu.return
  }
}
