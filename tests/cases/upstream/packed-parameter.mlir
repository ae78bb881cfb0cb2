func.func @f(%out: memref<8xi32>, %bits: i8) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %byte = vector.broadcast %bits : i8 to vector<1xi8>
  %mask = vector.bitcast %byte : vector<1xi8> to vector<8xi1>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %wide = arith.extui %mask : vector<8xi1> to vector<8xi32>
    vector.store %wide, %out[%c0] : memref<8xi32>, vector<8xi32>
    gpu.terminator
  }
  return
}
