// CHECK: --entry plus_transpose => transpose
// CHECK: --entry dynamic => transpose
// CHECK: --entry bytes => transpose
// CHECK: --entry rows_move_whole => elementwise
// CHECK: --entry batched --shape 3x77x70 --shape 3x70x77 => transpose
func.func @plus_transpose(%x: tensor<132x132xf32>) -> tensor<132x132xf32> {
  %t = linalg.transpose ins(%x : tensor<132x132xf32>) outs(%x : tensor<132x132xf32>) permutation = [1, 0]
  %y = arith.subf %t, %x : tensor<132x132xf32>
  return %y : tensor<132x132xf32>
}
func.func @dynamic(%x: memref<?x3x?xf64>, %y: memref<?x3x?xf64>) {
  linalg.transpose ins(%x : memref<?x3x?xf64>) outs(%y : memref<?x3x?xf64>) permutation = [2, 1, 0]
  return
}
func.func @bytes(%x: memref<80x144xi8>, %y: memref<144x80xi8>) {
  linalg.transpose ins(%x : memref<80x144xi8>) outs(%y : memref<144x80xi8>) permutation = [1, 0]
  return
}
func.func @rows_move_whole(%x: memref<9x10x16xbf16>, %y: memref<10x9x16xbf16>) {
  linalg.transpose ins(%x : memref<9x10x16xbf16>) outs(%y : memref<10x9x16xbf16>) permutation = [1, 0, 2]
  return
}
func.func @batched(%x: memref<?x?x?xf32>, %y: memref<?x?x?xf32>) {
  linalg.transpose ins(%x : memref<?x?x?xf32>) outs(%y : memref<?x?x?xf32>) permutation = [0, 2, 1]
  return
}
