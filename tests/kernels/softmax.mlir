// Short rows share a warp, long ones stay in shared memory, and longer ones are read again.
// CHECK: --entry rows --shape 300x3 => row-reduction
// CHECK: --entry rows --shape 3x5000 => row-reduction
// CHECK: --entry rows --shape 1x50001 => row-reduction
// CHECK: --entry rows --shape 0x7 =>
// CHECK: --entry columns => column-reduction
// CHECK: --entry on_memrefs => row-reduction
func.func @rows(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
func.func @columns(%x: tensor<3x150x36xf32>) -> tensor<3x150x36xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<3x150x36xf32>) outs(%x : tensor<3x150x36xf32>) -> tensor<3x150x36xf32>
  return %y : tensor<3x150x36xf32>
}
func.func @on_memrefs(%x: memref<5x40xf16>, %y: memref<5x40xf16>) {
  linalg.softmax dimension(1) ins(%x : memref<5x40xf16>) outs(%y : memref<5x40xf16>)
  return
}
