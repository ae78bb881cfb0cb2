// The kernel gets a rank, and a pointer to a descriptor that the host made.
module attributes {gpu.container_module} {
func.func @unranked(%x: memref<32xf32>) {
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %any = memref.cast %x : memref<32xf32> to memref<*xf32>
  gpu.launch_func @kernels::@fill blocks in (%c1, %c1, %c1) threads in (%c32, %c1, %c1) args(%any : memref<*xf32>)
  return
}
gpu.module @kernels {
  gpu.func @fill(%any: memref<*xf32>) kernel {
    %t = gpu.thread_id x
    %one = arith.constant 1.0 : f32
    %x = memref.cast %any : memref<*xf32> to memref<32xf32>
    memref.store %one, %x[%t] : memref<32xf32>
    gpu.return
  }
}
}
