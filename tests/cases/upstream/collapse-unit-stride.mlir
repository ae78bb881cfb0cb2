func.func @f(%m: memref<4x6xi32>, %any: index) -> i32 {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %raised = arith.maxsi %any, %c1 : index
  %one = arith.minsi %raised, %c1 : index
  %column = memref.subview %m[0, 2] [4, %one] [1, 1] : memref<4x6xi32> to memref<4x?xi32, strided<[6, 1], offset: 2>>
  %flat = memref.collapse_shape %column [[0, 1]] : memref<4x?xi32, strided<[6, 1], offset: 2>> into memref<?xi32, strided<[?], offset: 2>>
  %r = memref.load %flat[%c2] : memref<?xi32, strided<[?], offset: 2>>
  return %r : i32
}
