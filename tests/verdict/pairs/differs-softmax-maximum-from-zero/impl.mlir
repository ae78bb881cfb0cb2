// Bug: the running maximum starts at 0, so a row far below it sums to 0.
module {
  func.func @f(%arg0: memref<?x?xf32>, %arg1: memref<?x?xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %c32 = arith.constant 32 : index
    %c64 = arith.constant 64 : index
    %dim = memref.dim %arg0, %c0 : memref<?x?xf32>
    %dim_0 = memref.dim %arg0, %c1 : memref<?x?xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %cst_1 = arith.constant 1.000000e+00 : f32
    %0 = arith.ceildivui %dim, %c32 : index
    %1 = arith.maxui %0, %c1 : index
    gpu.launch blocks(%arg2, %arg3, %arg4) in (%arg8 = %1, %arg9 = %c1, %arg10 = %c1) threads(%arg5, %arg6, %arg7) in (%arg11 = %c32, %arg12 = %c1, %arg13 = %c1) {
      %2 = arith.muli %arg2, %c32 : index
      %3 = arith.addi %2, %arg5 : index
      %4 = arith.cmpi ult, %3, %dim : index
      scf.if %4 {
        %cst_2 = arith.constant 0.000000e+00 : f32
        %5 = scf.for %arg14 = %c0 to %dim_0 step %c1 iter_args(%arg15 = %cst_2) -> (f32) {
          %7 = memref.load %arg0[%3, %arg14] : memref<?x?xf32>
          %8 = arith.mulf %7, %cst_1 : f32
          %9 = arith.maximumf %arg15, %8 : f32
          scf.yield %9 : f32
        }
        %6 = scf.for %arg14 = %c0 to %dim_0 step %c1 iter_args(%arg15 = %cst) -> (f32) {
          %7 = memref.load %arg0[%3, %arg14] : memref<?x?xf32>
          %8 = arith.mulf %7, %cst_1 : f32
          %9 = arith.subf %8, %5 : f32
          %10 = math.exp %9 : f32
          %11 = arith.addf %arg15, %10 : f32
          scf.yield %11 : f32
        }
        scf.for %arg14 = %c0 to %dim_0 step %c1 {
          %7 = memref.load %arg0[%3, %arg14] : memref<?x?xf32>
          %8 = arith.mulf %7, %cst_1 : f32
          %9 = arith.subf %8, %5 : f32
          %10 = math.exp %9 : f32
          %11 = arith.divf %10, %6 : f32
          %12 = arith.mulf %11, %cst_1 : f32
          memref.store %12, %arg1[%3, %arg14] : memref<?x?xf32>
        }
      }
      gpu.terminator
    }
    return
  }
}
