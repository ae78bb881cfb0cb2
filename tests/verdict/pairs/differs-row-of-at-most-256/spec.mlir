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
    scf.for %arg3 = %c0 to %dim step %c1 {
      %cst = arith.constant 0.000000e+00 : f32
      %0 = arith.addi %arg3, %c1 : index
      %1 = memref.load %arg0[%arg3] : memref<?xi32>
      %2 = memref.load %arg0[%0] : memref<?xi32>
      %3 = arith.index_cast %1 : i32 to index
      %4 = arith.index_cast %2 : i32 to index
      %5 = arith.addi %4, %c0 : index
      %6 = scf.for %arg4 = %3 to %5 step %c1 iter_args(%arg5 = %cst) -> (f32) {
        %7 = memref.load %arg1[%arg4] : memref<?xf32>
        %8 = arith.addf %arg5, %7 : f32
        scf.yield %8 : f32
      }
      memref.store %6, %arg2[%arg3] : memref<?xf32>
    }
    return
  }
}
