// The plain version.
func.func @kernel(%arg0: memref<2x900xf32>, %arg1: memref<2xf32>) {
  %v1 = arith.constant 900 : index
  %v2 = arith.constant 2 : index
  %v3 = arith.constant 0 : index
  %v4 = arith.constant 1 : index
  scf.for %v5 = %v3 to %v2 step %v4 {
    %v6 = arith.constant 0xFF800000 : f32
    %v7 = arith.constant 0 : index
    %v8 = arith.constant 1 : index
    %v11 = scf.for %v9 = %v7 to %v1 step %v8 iter_args(%v10 = %v6) -> (f32) {
      %v12 = memref.load %arg0[%v5, %v9] : memref<2x900xf32>
      %v13 = arith.maximumf %v10, %v12 : f32
      scf.yield %v13 : f32
    }
    memref.store %v11, %arg1[%v5] : memref<2xf32>
  }
  return
}
