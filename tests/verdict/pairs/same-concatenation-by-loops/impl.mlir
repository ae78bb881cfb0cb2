// The output must be as long as both inputs.
module {
  func.func @f(%arg0: memref<?xf32>, %arg1: memref<?xf32>, %arg2: memref<?xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %c32 = arith.constant 32 : index
    %c64 = arith.constant 64 : index
    %dim = memref.dim %arg0, %c0 : memref<?xf32>
    %dim_0 = memref.dim %arg1, %c0 : memref<?xf32>
    scf.for %arg3 = %c0 to %dim_0 step %c1 {
      %2 = memref.load %arg1[%arg3] : memref<?xf32>
      %3 = arith.addi %arg3, %dim : index
      memref.store %2, %arg2[%3] : memref<?xf32>
    }
    %0 = arith.ceildivui %dim, %c32 : index
    %1 = arith.maxui %0, %c1 : index
    gpu.launch blocks(%arg3, %arg4, %arg5) in (%arg9 = %1, %arg10 = %c1, %arg11 = %c1) threads(%arg6, %arg7, %arg8) in (%arg12 = %c32, %arg13 = %c1, %arg14 = %c1) {
      %2 = arith.muli %arg3, %c32 : index
      %3 = arith.addi %2, %arg6 : index
      %4 = arith.cmpi ult, %3, %dim : index
      scf.if %4 {
        %5 = memref.load %arg0[%3] : memref<?xf32>
        memref.store %5, %arg2[%3] : memref<?xf32>
      }
      gpu.terminator
    }
    return
  }
}
