func.func @f(%m: memref<4xi32>, %x: i32) -> i32 {
  %c1 = arith.constant 1 : index
  %before = tensor.generate {
  ^bb0(%i: index):
    %element = memref.load %m[%i] : memref<4xi32>
    tensor.yield %element : i32
  } : tensor<4xi32>
  memref.store %x, %m[%c1] : memref<4xi32>
  %r = tensor.extract %before[%c1] : tensor<4xi32>
  return %r : i32
}
