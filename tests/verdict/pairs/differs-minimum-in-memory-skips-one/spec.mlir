// The plain version.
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
      %v10 = memref.load %arg1[%v4] : memref<2xbf16>
      %v11 = memref.load %arg0[%v4, %v9] : memref<2x900xbf16>
      %v12 = arith.minimumf %v10, %v11 : bf16
      memref.store %v12, %arg1[%v4] : memref<2xbf16>
    }
  }
  return
}
