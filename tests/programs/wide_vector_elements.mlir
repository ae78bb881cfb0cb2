// A buffer of wide vectors is aligned for them, even behind one of a few bytes.
// PRINTS: 0
// PRINTS: 48
!wide = vector<16xf32>
!shared = memref<2x!wide, #gpu.address_space<workgroup>>
!private = memref<2x!wide, #gpu.address_space<private>>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c63 = arith.constant 63 : index
  %misalignment = memref.alloc() : memref<index>
  %sum = memref.alloc() : memref<f32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1)
             workgroup(%flag: memref<1xf32, #gpu.address_space<workgroup>>, %first: !shared)
             private(%second: !private) {
    %third = memref.alloc() : !shared
    %one = arith.constant 1.0 : f32
    memref.store %one, %flag[%t] : memref<1xf32, #gpu.address_space<workgroup>>
    %ones = vector.broadcast %one : f32 to !wide
    memref.store %ones, %first[%t] : !shared
    memref.store %ones, %second[%t] : !private
    memref.store %ones, %third[%t] : !shared
    gpu.barrier
    %x = memref.load %first[%bx] : !shared
    %y = memref.load %second[%bx] : !private
    %z = memref.load %third[%bx] : !shared
    %xy = arith.addf %x, %y : !wide
    %xyz = arith.addf %xy, %z : !wide
    %total = vector.reduction <add>, %xyz : !wide into f32
    memref.store %total, %sum[] : memref<f32>

    %a = memref.extract_aligned_pointer_as_index %first : !shared -> index
    %b = memref.extract_aligned_pointer_as_index %second : !private -> index
    %c = memref.extract_aligned_pointer_as_index %third : !shared -> index
    %ab = arith.ori %a, %b : index
    %abc = arith.ori %ab, %c : index
    %low = arith.andi %abc, %c63 : index
    memref.store %low, %misalignment[] : memref<index>
    gpu.terminator
  }
  %low = memref.load %misalignment[] : memref<index>
  vector.print %low : index
  %total = memref.load %sum[] : memref<f32>
  vector.print %total : f32
  return
}
