// CHECK: --entry rows --shape 2x70001 => row-reduction reduction-finish
// CHECK: --entry rows --shape 1000x2 => row-reduction
// CHECK: --entry columns --shape 9000x12 => column-reduction reduction-finish
// CHECK: --entry columns --shape 33x1031 => column-reduction
// CHECK: --entry outer_and_inner => row-reduction
// CHECK: --entry complex_sum => full-reduction
// CHECK: --entry in_order => serial
func.func @rows(%x: memref<?x?xf32>, %sums: memref<?xf32>) {
  linalg.reduce { arith.addf } ins(%x : memref<?x?xf32>) outs(%sums : memref<?xf32>) dimensions = [1]
  return
}
func.func @columns(%x: memref<?x?xi16>, %least: memref<?xi16>) {
  linalg.reduce { arith.minsi } ins(%x : memref<?x?xi16>) outs(%least : memref<?xi16>) dimensions = [0]
  return
}
func.func @outer_and_inner(%x: memref<6x5x44xf64>, %sums: memref<5xf64>) {
  linalg.reduce { arith.addf } ins(%x : memref<6x5x44xf64>) outs(%sums : memref<5xf64>) dimensions = [0, 2]
  return
}
func.func @complex_sum(%x: memref<700xcomplex<f32>>, %sum: memref<complex<f32>>) {
  linalg.reduce { complex.add } ins(%x : memref<700xcomplex<f32>>) outs(%sum : memref<complex<f32>>) dimensions = [0]
  return
}
// Horner's rule looks like a sum, but cannot be reordered.
func.func @in_order(%digits: memref<100xi32>, %value: memref<i32>) {
  linalg.reduce ins(%digits : memref<100xi32>) outs(%value : memref<i32>) dimensions = [0] (%digit: i32, %so_far: i32) {
    %base = arith.constant 11 : i32
    %shifted = arith.muli %so_far, %base : i32
    %next = arith.addi %shifted, %digit : i32
    linalg.yield %next : i32
  }
  return
}
