// None of this is a fault: an atomic on 16 bits leaves its neighbour alone, even where that is
// unwritten or past the end, and all threads may store one vector.
// PRINTS: 40
// PRINTS: 1
// PRINTS: 39
// PRINTS: ( 7, 7, 7, 7 )
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %threads = arith.constant 40 : index
  %counts = memref.alloc() : memref<3xi16>
  %largest = memref.alloc() : memref<bf16>
  %row = memref.alloc() : memref<4xi32>
  %no_count = arith.constant 0 : i16
  %zero = arith.constant 0.0 : bf16
  memref.store %no_count, %counts[%c2] : memref<3xi16>
  memref.store %no_count, %counts[%c0] : memref<3xi16>
  memref.store %zero, %largest[] : memref<bf16>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %one = arith.constant 1 : i16
    %before = memref.atomic_rmw addi %one, %counts[%c2] : (i16, memref<3xi16>) -> i16
    %replaced = memref.atomic_rmw assign %one, %counts[%c0] : (i16, memref<3xi16>) -> i16
    %number = arith.index_cast %t : index to i32
    %real = arith.sitofp %number : i32 to bf16
    %so_far = memref.atomic_rmw maximumf %real, %largest[] : (bf16, memref<bf16>) -> bf16
    %sevens = arith.constant dense<7> : vector<4xi32>
    vector.store %sevens, %row[%c0] : memref<4xi32>, vector<4xi32>
    gpu.terminator
  }
  %count = memref.load %counts[%c2] : memref<3xi16>
  vector.print %count : i16
  %assigned = memref.load %counts[%c0] : memref<3xi16>
  vector.print %assigned : i16
  %maximum = memref.load %largest[] : memref<bf16>
  vector.print %maximum : bf16
  %stored = vector.load %row[%c0] : memref<4xi32>, vector<4xi32>
  vector.print %stored : vector<4xi32>
  return
}
