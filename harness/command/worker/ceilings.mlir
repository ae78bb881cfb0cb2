// What `bench` holds a kernel against: the same backend's plainest kernel of each kind.
func.func @copy(%from: memref<?xi32>, %to: memref<?xi32>) {
  linalg.copy ins(%from : memref<?xi32>) outs(%to : memref<?xi32>)
  return
}

!operand = tensor<${N}x${N}x${T}>
!product = tensor<${N}x${N}x${SUM}>
func.func @matmul(%a: !operand, %b: !operand) -> !product {
  %none = arith.constant ${ZERO} : ${SUM}
  %empty = tensor.empty() : !product
  %zero = linalg.fill ins(%none : ${SUM}) outs(%empty : !product) -> !product
  %c = linalg.matmul ins(%a, %b : !operand, !operand) outs(%zero : !product) -> !product
  return %c : !product
}
