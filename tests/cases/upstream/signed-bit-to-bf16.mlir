func.func @f(%in: memref<8xi32>, %out: memref<8xbf16>) {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%sx = %c8, %sy = %c1, %sz = %c1) {
    %number = memref.load %in[%x] : memref<8xi32>
    %odd = arith.trunci %number : i32 to i1
    %converted = arith.sitofp %odd : i1 to bf16
    memref.store %converted, %out[%x] : memref<8xbf16>
    gpu.terminator
  }
  return
}
