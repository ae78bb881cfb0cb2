func.func @f(%in: memref<8xi8>, %out: memref<8xi8>) {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%sx = %c8, %sy = %c1, %sz = %c1) {
    %number = memref.load %in[%x] : memref<8xi8>
    %whole = arith.uitofp %number : i8 to f32
    %limit = arith.constant 1.5 : f32
    %in_range = arith.minimumf %whole, %limit : f32
    %bit = arith.fptoui %in_range : f32 to i1
    %byte = arith.extui %bit : i1 to i8
    memref.store %byte, %out[%x] : memref<8xi8>
    gpu.terminator
  }
  return
}
