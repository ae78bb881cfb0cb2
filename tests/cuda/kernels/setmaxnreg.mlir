// Every warpgroup gives registers back.
module attributes {gpu.container_module} {
  func.func @frugal(%out: memref<384xi32>) {
    %c1 = arith.constant 1 : index
    %c384 = arith.constant 384 : index
    gpu.launch_func @kernels::@frugal blocks in (%c1, %c1, %c1) threads in (%c384, %c1, %c1) args(%out : memref<384xi32>)
    return
  }
  gpu.module @kernels {
    gpu.func @frugal(%out: memref<384xi32>) kernel
        attributes {known_block_size = array<i32: 384, 1, 1>} {
      nvvm.setmaxregister decrease 40
      %t = gpu.thread_id x
      %value = arith.index_cast %t : index to i32
      memref.store %value, %out[%t] : memref<384xi32>
      gpu.return
    }
  }
}
