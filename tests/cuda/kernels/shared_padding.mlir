// 4 static bytes and 232,444 dynamic ones would just fit, but the static part is padded to 128.
!fixed = memref<1xi32, #gpu.address_space<workgroup>>
!raw = memref<?xi8, #gpu.address_space<workgroup>>
!words = memref<32xi32, #gpu.address_space<workgroup>>
func.func @padded(%x: memref<32xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %bytes = arith.constant 232444 : i32
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes workgroup(%fixed: !fixed) {
    %raw = gpu.dynamic_shared_memory : !raw
    %words = memref.view %raw[%c0][] : !raw to !words
    %mine = memref.load %x[%t] : memref<32xi32>
    memref.store %mine, %words[%t] : !words
    %is_first = arith.cmpi eq, %t, %c0 : index
    scf.if %is_first {
      memref.store %mine, %fixed[%c0] : !fixed
    }
    gpu.barrier
    %first = memref.load %fixed[%c0] : !fixed
    %second = memref.load %words[%c1] : !words
    %sum = arith.addi %first, %second : i32
    memref.store %sum, %x[%t] : memref<32xi32>
    gpu.terminator
  }
  return
}
