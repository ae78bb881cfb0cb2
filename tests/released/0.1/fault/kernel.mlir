module {
  func.func @f(%arg0: memref<?xf32>, %arg1: f32) {
    %c0 = arith.constant 0 : index
    %dim = memref.dim %arg0, %c0 : memref<?xf32>
    memref.store %arg1, %arg0[%dim] : memref<?xf32>
    return
  }
}
