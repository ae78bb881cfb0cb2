// Bug: a sparse row is cut to 256 entries.
module {
  func.func @f(%arg0: memref<?xi32>, %arg1: memref<?xf32>, %arg2: memref<?xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %c32 = arith.constant 32 : index
    %c64 = arith.constant 64 : index
    %dim = memref.dim %arg2, %c0 : memref<?xf32>
    %0 = arith.ceildivui %dim, %c32 : index
    %1 = arith.maxui %0, %c1 : index
    gpu.launch blocks(%arg3, %arg4, %arg5) in (%arg9 = %1, %arg10 = %c1, %arg11 = %c1) threads(%arg6, %arg7, %arg8) in (%arg12 = %c32, %arg13 = %c1, %arg14 = %c1) {
      %2 = arith.muli %arg3, %c32 : index
      %3 = arith.addi %2, %arg6 : index
      %4 = arith.cmpi ult, %3, %dim : index
      scf.if %4 {
        %cst = arith.constant 0.000000e+00 : f32
        %5 = arith.addi %3, %c1 : index
        %6 = memref.load %arg0[%3] : memref<?xi32>
        %7 = memref.load %arg0[%5] : memref<?xi32>
        %8 = arith.index_cast %6 : i32 to index
        %9 = arith.index_cast %7 : i32 to index
        %c256 = arith.constant 256 : index
        %10 = arith.addi %8, %c256 : index
        %11 = arith.minsi %9, %10 : index
        %12 = scf.for %arg15 = %8 to %11 step %c1 iter_args(%arg16 = %cst) -> (f32) {
          %13 = memref.load %arg1[%arg15] : memref<?xf32>
          %14 = arith.addf %arg16, %13 : f32
          scf.yield %14 : f32
        }
        memref.store %12, %arg2[%3] : memref<?xf32>
      }
      gpu.terminator
    }
    return
  }
}
