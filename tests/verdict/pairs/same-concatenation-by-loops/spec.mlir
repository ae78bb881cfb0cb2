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
    scf.for %arg3 = %c0 to %dim step %c1 {
      %0 = memref.load %arg0[%arg3] : memref<?xf32>
      memref.store %0, %arg2[%arg3] : memref<?xf32>
    }
    scf.for %arg3 = %c0 to %dim_0 step %c1 {
      %0 = memref.load %arg1[%arg3] : memref<?xf32>
      %1 = arith.addi %arg3, %dim : index
      memref.store %0, %arg2[%1] : memref<?xf32>
    }
    return
  }
}
