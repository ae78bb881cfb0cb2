// Bug: a minimum that is kept in the output skips column 421.
// Shown by: zeros with x[0,421]=-5: -5 against 0.
func.func @kernel(%arg0: memref<2x900xbf16>, %arg1: memref<2xbf16>) {
  %v1 = arith.constant 0 : index
  %v2 = arith.constant 2 : index
  %v3 = arith.constant 1 : index
  scf.for %v4 = %v1 to %v2 step %v3 {
    %v5 = arith.constant 0x7F80 : bf16
    memref.store %v5, %arg1[%v4] : memref<2xbf16>
    %v6 = arith.constant 0 : index
    %v7 = arith.constant 900 : index
    %v8 = arith.constant 1 : index
    scf.for %v9 = %v6 to %v7 step %v8 {
      %v10 = arith.muli %v9, %v9 : index
      %v11 = arith.addi %v10, %v9 : index
      %v12 = arith.constant 177662 : index
      %v13 = arith.cmpi ne, %v11, %v12 : index
      scf.if %v13 {
        %v14 = memref.load %arg1[%v4] : memref<2xbf16>
        %v15 = memref.load %arg0[%v4, %v9] : memref<2x900xbf16>
        %v16 = arith.minimumf %v14, %v15 : bf16
        memref.store %v16, %arg1[%v4] : memref<2xbf16>
      }
    }
  }
  return
}
