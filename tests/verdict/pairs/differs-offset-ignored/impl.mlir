// Bug: the view is made again from its base, without its offset.
module {
  func.func @f(%arg0: memref<?x?xf32, strided<[?, 1], offset: ?>>, %arg1: memref<?x?xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %c32 = arith.constant 32 : index
    %c64 = arith.constant 64 : index
    %dim = memref.dim %arg1, %c0 : memref<?x?xf32>
    %dim_0 = memref.dim %arg1, %c1 : memref<?x?xf32>
    %base_buffer, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %arg0 : memref<?x?xf32, strided<[?, 1], offset: ?>> -> memref<f32>, index, index, index, index, index
    %reinterpret_cast = memref.reinterpret_cast %base_buffer to offset: [%c0], sizes: [%sizes#0, %sizes#1], strides: [%strides#0, 1] : memref<f32> to memref<?x?xf32, strided<[?, 1], offset: ?>>
    %0 = arith.ceildivui %dim, %c32 : index
    %1 = arith.maxui %0, %c1 : index
    gpu.launch blocks(%arg2, %arg3, %arg4) in (%arg8 = %1, %arg9 = %c1, %arg10 = %c1) threads(%arg5, %arg6, %arg7) in (%arg11 = %c32, %arg12 = %c1, %arg13 = %c1) {
      %2 = arith.muli %arg2, %c32 : index
      %3 = arith.addi %2, %arg5 : index
      %4 = arith.cmpi ult, %3, %dim : index
      scf.if %4 {
        scf.for %arg14 = %c0 to %dim_0 step %c1 {
          %5 = memref.load %reinterpret_cast[%3, %arg14] : memref<?x?xf32, strided<[?, 1], offset: ?>>
          memref.store %5, %arg1[%3, %arg14] : memref<?x?xf32>
        }
      }
      gpu.terminator
    }
    return
  }
}
