// One block of 128 threads doubles a 128x128 matrix; each thread takes a column.
// OPTIONS: --grid 1 --block 128
gpu.module @kernels {
  gpu.func @double(%x: memref<128x128xf32>, %y: memref<128x128xf32>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c128 = arith.constant 128 : index
    %column = gpu.thread_id x
    scf.for %row = %c0 to %c128 step %c1 {
      %value = memref.load %x[%row, %column] : memref<128x128xf32>
      %twice = arith.addf %value, %value : f32
      memref.store %twice, %y[%row, %column] : memref<128x128xf32>
    }
    gpu.return
  }
}
