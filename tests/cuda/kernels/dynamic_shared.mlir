// Reverses 32 words through dynamic shared memory.
!raw = memref<?xi8, #gpu.address_space<workgroup>>
!words = memref<32xi32, #gpu.address_space<workgroup>>
func.func @reverse(%x: memref<32xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c31 = arith.constant 31 : index
  %c32 = arith.constant 32 : index
  %bytes = arith.constant 128 : i32
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes {
    %raw = gpu.dynamic_shared_memory : !raw
    %words = memref.view %raw[%c0][] : !raw to !words
    %mine = memref.load %x[%t] : memref<32xi32>
    memref.store %mine, %words[%t] : !words
    gpu.barrier
    %mirror = arith.subi %c31, %t : index
    %theirs = memref.load %words[%mirror] : !words
    memref.store %theirs, %x[%t] : memref<32xi32>
    gpu.terminator
  }
  return
}
