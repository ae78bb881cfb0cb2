// It would take more than the 64 registers that a block of 1,024 threads leaves each.
module attributes {gpu.container_module} {
  func.func @wide(%x: memref<1024x96xf32>, %rounds: memref<1xi8>) {
    %c1 = arith.constant 1 : index
    %c1024 = arith.constant 1024 : index
    gpu.launch_func @kernels::@square blocks in (%c1, %c1, %c1) threads in (%c1024, %c1, %c1)
        args(%x : memref<1024x96xf32>, %rounds : memref<1xi8>)
    return
  }
  gpu.module @kernels {
    gpu.func @square(%x: memref<1024x96xf32>, %rounds: memref<1xi8>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %t = gpu.thread_id x
      %byte = memref.load %rounds[%c0] : memref<1xi8>
      %count = arith.index_castui %byte : i8 to index
      %row = vector.load %x[%t, %c0] : memref<1024x96xf32>, vector<96xf32>
      %end = scf.for %i = %c0 to %count step %c1 iter_args(%v = %row) -> vector<96xf32> {
        %next = arith.mulf %v, %v : vector<96xf32>
        scf.yield %next : vector<96xf32>
      }
      vector.store %end, %x[%t, %c0] : memref<1024x96xf32>, vector<96xf32>
      gpu.return
    }
  }
}
