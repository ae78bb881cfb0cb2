func.func @f(%m: memref<6xf32>) -> index {
  %c0 = arith.constant 0 : index
  %sizes = arith.constant dense<[2, 3, 1, 1]> : vector<4xi32>
  %list = memref.alloc() : memref<4xi32>
  vector.store %sizes, %list[%c0] : memref<4xi32>, vector<4xi32>
  %first = memref.subview %list[0] [2] [1] : memref<4xi32> to memref<2xi32, strided<[1]>>
  %shape = memref.cast %first : memref<2xi32, strided<[1]>> to memref<?xi32>
  %view = memref.reshape %m(%shape) : (memref<6xf32>, memref<?xi32>) -> memref<*xf32>
  %ranked = memref.cast %view : memref<*xf32> to memref<?x?xf32>
  %rows = memref.dim %ranked, %c0 : memref<?x?xf32>
  return %rows : index
}
