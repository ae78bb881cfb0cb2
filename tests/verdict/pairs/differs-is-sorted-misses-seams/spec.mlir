// The plain version.
func.func @kernel(%arg0: memref<1000xi32>, %arg1: memref<1xi32>) {
  %v1 = arith.constant 1 : i32
  %v2 = arith.constant 1 : index
  %v3 = arith.constant 1000 : index
  %v4 = arith.constant 1 : index
  %v7 = scf.for %v5 = %v2 to %v3 step %v4 iter_args(%v6 = %v1) -> (i32) {
    %v8 = arith.constant 1 : index
    %v9 = arith.subi %v5, %v8 : index
    %v10 = memref.load %arg0[%v9] : memref<1000xi32>
    %v11 = memref.load %arg0[%v5] : memref<1000xi32>
    %v12 = arith.cmpi sgt, %v10, %v11 : i32
    %v13 = arith.constant 0 : i32
    %v14 = arith.select %v12, %v13, %v6 : i32
    scf.yield %v14 : i32
  }
  %v15 = arith.constant 0 : index
  memref.store %v7, %arg1[%v15] : memref<1xi32>
  return
}
