// Bug: neighbours in two tiles of 250 are not compared.
// Shown by: 250 ones and then zeros: 0 against 1.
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
    %v13 = arith.constant 250 : index
    %v14 = arith.remsi %v5, %v13 : index
    %v15 = arith.constant 0 : index
    %v16 = arith.cmpi ne, %v14, %v15 : index
    %v17 = arith.andi %v12, %v16 : i1
    %v18 = arith.constant 0 : i32
    %v19 = arith.select %v17, %v18, %v6 : i32
    scf.yield %v19 : i32
  }
  %v20 = arith.constant 0 : index
  memref.store %v7, %arg1[%v20] : memref<1xi32>
  return
}
