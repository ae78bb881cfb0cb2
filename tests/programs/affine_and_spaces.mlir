// An affine loop over tensors, an affine.if, and a buffer that is freed in another memory space.
// PRINTS: ( 0, 1, 2, 3 )
// PRINTS: 6
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %empty = tensor.empty() : tensor<4xi32>
  %counted = affine.for %i = 0 to 4 iter_args(%t = %empty) -> tensor<4xi32> {
    %n = arith.index_cast %i : index to i32
    %next = tensor.insert %n into %t[%i] : tensor<4xi32>
    affine.yield %next : tensor<4xi32>
  }
  %all = vector.transfer_read %counted[%c0], %zero : tensor<4xi32>, vector<4xi32>
  vector.print %all : vector<4xi32>

  %sum = memref.alloc() : memref<i32, 1>
  affine.store %zero, %sum[] : memref<i32, 1>
  affine.for %i = 0 to 4 {
    affine.if affine_set<(i) : (i - 1 >= 0)>(%i) {
      %term = tensor.extract %counted[%i] : tensor<4xi32>
      %old = affine.load %sum[] : memref<i32, 1>
      %new = arith.addi %old, %term : i32
      affine.store %new, %sum[] : memref<i32, 1>
    }
  }
  %total = affine.load %sum[] : memref<i32, 1>
  vector.print %total : i32
  memref.dealloc %sum : memref<i32, 1>
  return
}
