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
    scf.for %arg2 = %c0 to %dim step %c1 {
      %cst_2 = arith.constant 0xFF800000 : f32
      %0 = scf.for %arg3 = %c0 to %dim_0 step %c1 iter_args(%arg4 = %cst_2) -> (f32) {
        %2 = memref.load %arg0[%arg2, %arg3] : memref<?x?xf32>
        %3 = arith.mulf %2, %cst_1 : f32
        %4 = arith.maximumf %arg4, %3 : f32
        scf.yield %4 : f32
      }
      %1 = scf.for %arg3 = %c0 to %dim_0 step %c1 iter_args(%arg4 = %cst) -> (f32) {
        %2 = memref.load %arg0[%arg2, %arg3] : memref<?x?xf32>
        %3 = arith.mulf %2, %cst_1 : f32
        %4 = arith.subf %3, %0 : f32
        %5 = math.exp %4 : f32
        %6 = arith.addf %arg4, %5 : f32
        scf.yield %6 : f32
      }
      scf.for %arg3 = %c0 to %dim_0 step %c1 {
        %2 = memref.load %arg0[%arg2, %arg3] : memref<?x?xf32>
        %3 = arith.mulf %2, %cst_1 : f32
        %4 = arith.subf %3, %0 : f32
        %5 = math.exp %4 : f32
        %6 = arith.divf %5, %1 : f32
        %7 = arith.mulf %6, %cst_1 : f32
        memref.store %7, %arg1[%arg2, %arg3] : memref<?x?xf32>
      }
    }
    return
  }
}
