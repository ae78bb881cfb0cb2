// On a processor with 64-byte vectors, a row of each result takes three of them.
// CHECK: --entry whole => contraction
// CHECK: --entry ragged => contraction
func.func @whole(%a: memref<13x300xf32>, %b: memref<300x48xf32>, %c: memref<13x48xf32>) {
  linalg.matmul ins(%a, %b : memref<13x300xf32>, memref<300x48xf32>) outs(%c : memref<13x48xf32>)
  return
}
func.func @ragged(%a: memref<20x37xf32>, %b: memref<20x21xf32>, %c: memref<37x21xf64>) {
  linalg.contract indexing_maps = [affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]
      ins(%a, %b : memref<20x37xf32>, memref<20x21xf32>) outs(%c : memref<37x21xf64>)
  return
}
