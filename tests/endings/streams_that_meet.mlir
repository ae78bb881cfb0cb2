// Each launch waits until both have begun. That is no deadlock on a GPU that has room for both.
// ENDS: check 2 launches on two streams that run at once
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @meet(%begun: memref<i32>) kernel {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %before = memref.atomic_rmw addi %one, %begun[] : (i32, memref<i32>) -> i32
      scf.while : () -> () {
        %count = memref.atomic_rmw addi %zero, %begun[] : (i32, memref<i32>) -> i32
        %alone = arith.cmpi eq, %count, %one : i32
        scf.condition(%alone)
      } do {
        scf.yield
      }
      gpu.return
    }
  }

  func.func @main() {
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0 : i32
    %begun = gpu.alloc host_shared () : memref<i32>
    memref.store %zero, %begun[] : memref<i32>
    %left = gpu.wait async
    %right = gpu.wait async
    %0 = gpu.launch_func async [%left] @kernels::@meet blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%begun : memref<i32>)
    %1 = gpu.launch_func async [%right] @kernels::@meet blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%begun : memref<i32>)
    gpu.wait [%0, %1]
    return
  }
}
