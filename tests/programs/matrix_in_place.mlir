// A warp squares a matrix in place with a ReLU, by way of a shared buffer that the kernel allocates.
// PRINTS: 16
!shared = memref<16x16xf16, #gpu.address_space<workgroup>>
!a = !gpu.mma_matrix<16x16xf16, "AOp">
!b = !gpu.mma_matrix<16x16xf16, "BOp">
!c = !gpu.mma_matrix<16x16xf16, "COp">

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %zero = arith.constant 0.0 : f16
  %one = arith.constant 1.0 : f16
  %m = memref.alloc() : memref<16x16xf16>
  linalg.fill ins(%one : f16) outs(%m : memref<16x16xf16>)
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %tile = memref.alloc() {alignment = 32} : !shared
    %whole = gpu.subgroup_mma_load_matrix %m[%c0, %c0] {leadDimension = 16 : index} : memref<16x16xf16> -> !c
    gpu.subgroup_mma_store_matrix %whole, %tile[%c0, %c0] {leadDimension = 16 : index} : !c, !shared
    gpu.barrier
    %a = gpu.subgroup_mma_load_matrix %m[%c0, %c0] {leadDimension = 16 : index, transpose} : memref<16x16xf16> -> !a
    %b = gpu.subgroup_mma_load_matrix %tile[%c0, %c0] {leadDimension = 16 : index} : !shared -> !b
    %zeros = gpu.subgroup_mma_constant_matrix %zero : !c
    %product = gpu.subgroup_mma_compute %a, %b, %zeros {a_transpose} : !a, !b -> !c
    %relu = gpu.subgroup_mma_elementwise maxf %product, %zeros : (!c, !c) -> !c
    gpu.subgroup_mma_store_matrix %relu, %m[%c0, %c0] {leadDimension = 16 : index} : !c, memref<16x16xf16>
    memref.dealloc %tile : !shared
    gpu.terminator
  }
  %cell = memref.load %m[%c1, %c0] : memref<16x16xf16>
  %wide = arith.extf %cell : f16 to f32
  vector.print %wide : f32
  return
}
