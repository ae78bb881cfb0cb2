func.func @f(%in: memref<8xi64>, %floats: memref<8xf32>) {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%sx = %c8, %sy = %c1, %sz = %c1) {
    %number = memref.load %in[%x] : memref<8xi64>
    %wide = arith.extsi %number : i64 to i128
    %square = arith.muli %wide, %wide : i128
    %converted = arith.sitofp %square : i128 to f32
    memref.store %converted, %floats[%x] : memref<8xf32>
    gpu.terminator
  }
  return
}
