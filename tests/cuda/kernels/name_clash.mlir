// PTX has no dot in a name.
module attributes {gpu.container_module} {
  func.func @both(%x: memref<2xi32>) {
    %c1 = arith.constant 1 : index
    gpu.launch_func @kernels::@set_one blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%x : memref<2xi32>)
    gpu.launch_func @kernels::@set.one blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%x : memref<2xi32>)
    return
  }
  gpu.module @kernels {
    gpu.func @set_one(%x: memref<2xi32>) kernel {
      %at = arith.constant 0 : index
      %one = arith.constant 1 : i32
      memref.store %one, %x[%at] : memref<2xi32>
      gpu.return
    }
    gpu.func @set.one(%x: memref<2xi32>) kernel {
      %at = arith.constant 1 : index
      %one = arith.constant 1 : i32
      memref.store %one, %x[%at] : memref<2xi32>
      gpu.return
    }
  }
}
