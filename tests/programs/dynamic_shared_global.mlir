// Shared globals of no elements all name the start of dynamic shared memory.
// PRINTS: 63
memref.global "private" @first : memref<0xi32, 3> {alignment = 16 : i64}
memref.global "private" @second : memref<0xi32, 3> {alignment = 16 : i64}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c63 = arith.constant 63 : index
  %c64 = arith.constant 64 : index
  %bytes = arith.constant 256 : i32
  %out = memref.alloc() : memref<64xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes {
    %a = memref.get_global @first : memref<0xi32, 3>
    %b = memref.get_global @second : memref<0xi32, 3>
    %written = memref.reinterpret_cast %a to offset: [0], sizes: [64], strides: [1] : memref<0xi32, 3> to memref<64xi32, 3>
    %read = memref.reinterpret_cast %b to offset: [0], sizes: [64], strides: [1] : memref<0xi32, 3> to memref<64xi32, 3>
    %rank = arith.index_cast %t : index to i32
    memref.store %rank, %written[%t] : memref<64xi32, 3>
    gpu.barrier
    %mirror = arith.subi %c63, %t : index
    %theirs = memref.load %read[%mirror] : memref<64xi32, 3>
    memref.store %theirs, %out[%t] : memref<64xi32>
    gpu.terminator
  }
  %last = memref.load %out[%c0] : memref<64xi32>
  vector.print %last : i32
  return
}
