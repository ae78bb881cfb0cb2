// Subgroup matrices of f64. A's rows are all 0, 1, 2, 3, and B's element (k, j) is 8k + j.
// PRINTS: ( 113, 119, 125, 131, 137, 143, 149, 155 )
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  %c32 = arith.constant 32 : index
  %a = gpu.alloc host_shared () : memref<8x4xf64>
  %b = gpu.alloc host_shared () : memref<4x8xf64>
  %c = gpu.alloc host_shared () : memref<8x8xf64>
  %row = arith.constant dense<[0.0, 1.0, 2.0, 3.0]> : vector<4xf64>
  %rows = vector.broadcast %row : vector<4xf64> to vector<8x4xf64>
  vector.store %rows, %a[%c0, %c0] : memref<8x4xf64>, vector<8x4xf64>
  %count = vector.step : vector<32xindex>
  %integers = arith.index_cast %count : vector<32xindex> to vector<32xi32>
  %numbers = arith.sitofp %integers : vector<32xi32> to vector<32xf64>
  %grid = vector.shape_cast %numbers : vector<32xf64> to vector<4x8xf64>
  vector.store %grid, %b[%c0, %c0] : memref<4x8xf64>, vector<4x8xf64>
  %ones = arith.constant dense<1.0> : vector<8x8xf64>
  vector.store %ones, %c[%c0, %c0] : memref<8x8xf64>, vector<8x8xf64>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %A = gpu.subgroup_mma_load_matrix %a[%c0, %c0] {leadDimension = 4 : index} : memref<8x4xf64> -> !gpu.mma_matrix<8x4xf64, "AOp">
    %B = gpu.subgroup_mma_load_matrix %b[%c0, %c0] {leadDimension = 8 : index} : memref<4x8xf64> -> !gpu.mma_matrix<4x8xf64, "BOp">
    %C = gpu.subgroup_mma_load_matrix %c[%c0, %c0] {leadDimension = 8 : index} : memref<8x8xf64> -> !gpu.mma_matrix<8x8xf64, "COp">
    %D = gpu.subgroup_mma_compute %A, %B, %C : !gpu.mma_matrix<8x4xf64, "AOp">, !gpu.mma_matrix<4x8xf64, "BOp"> -> !gpu.mma_matrix<8x8xf64, "COp">
    gpu.subgroup_mma_store_matrix %D, %c[%c0, %c0] {leadDimension = 8 : index} : !gpu.mma_matrix<8x8xf64, "COp">, memref<8x8xf64>
    gpu.terminator
  }
  %last = vector.load %c[%c7, %c0] : memref<8x8xf64>, vector<8xf64>
  vector.print %last : vector<8xf64>
  return
}
