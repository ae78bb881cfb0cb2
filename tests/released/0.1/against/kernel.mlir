module {
  func.func @double(%arg0: memref<?xf32>, %arg1: memref<?xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c32 = arith.constant 32 : index
    %dim = memref.dim %arg0, %c0 : memref<?xf32>
    %0 = arith.divui %dim, %c32 : index
    gpu.launch blocks(%arg2, %arg3, %arg4) in (%arg8 = %0, %arg9 = %c1, %arg10 = %c1) threads(%arg5, %arg6, %arg7) in (%arg11 = %c32, %arg12 = %c1, %arg13 = %c1) {
      %global_id_x = gpu.global_id  x
      %1 = memref.load %arg0[%global_id_x] : memref<?xf32>
      %2 = arith.addf %1, %1 : f32
      memref.store %2, %arg1[%global_id_x] : memref<?xf32>
      gpu.terminator
    }
    return
  }
}
