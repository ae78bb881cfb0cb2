// Rounds that write different indices of a view still keep their order where those are one place.
// PRINTS: ( 1, 1, 2, 2, 2, 2, 2, 2 )
// PRINTS: ( 2, 2, 4, 4, 4, 4, 4, 4 )
// PRINTS: 102
!windows = memref<100x4xi32, strided<[2, 1]>>
!repeated = memref<100xi32, strided<[?]>>

func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %all = memref.alloc() : memref<202xi32>
  linalg.fill ins(%zero : i32) outs(%all : memref<202xi32>)
  %windows = memref.reinterpret_cast %all to offset: [0], sizes: [100, 4], strides: [2, 1] : memref<202xi32> to !windows
  affine.for %i = 0 to 100 {
    affine.for %j = 0 to 4 {
      %old = affine.load %windows[%i, %j] : !windows
      %new = arith.addi %old, %one : i32
      affine.store %new, %windows[%i, %j] : !windows
    }
  }
  %after_loops = vector.load %all[%c0] : memref<202xi32>, vector<8xi32>
  vector.print %after_loops : vector<8xi32>

  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["reduction", "parallel"]}
      outs(%windows : !windows) {
  ^bb0(%old: i32):
    %new = arith.addi %old, %one : i32
    linalg.yield %new : i32
  }
  %after_generic = vector.load %all[%c0] : memref<202xi32>, vector<8xi32>
  vector.print %after_generic : vector<8xi32>

  %cell = memref.alloc() : memref<index>
  memref.store %c0, %cell[] : memref<index>
  %stride = memref.load %cell[] : memref<index>
  %repeated = memref.subview %all[0] [100] [%stride] : memref<202xi32> to !repeated
  affine.for %i = 0 to 100 {
    %old = affine.load %repeated[%i] : !repeated
    %new = arith.addi %old, %one : i32
    affine.store %new, %repeated[%i] : !repeated
  }
  %first = memref.load %all[%c0] : memref<202xi32>
  vector.print %first : i32
  return
}
