// A buffer with an affine layout, and gathers with and without their dimensions of size 1.
// PRINTS: 6
// PRINTS: ( ( 5, 6 ), ( 1, 2 ) )
// PRINTS: ( 6, 3 )
!transposed = memref<4x4xindex, affine_map<(i, j) -> (j, i)>>
func.func @main() {
  %m = memref.alloc() : !transposed
  affine.parallel (%i, %j) = (0, 0) to (4, 4) {
    %k = affine.apply affine_map<(i, j) -> (i * 4 + j)>(%i, %j)
    affine.store %k, %m[%i, %j] : !transposed
  }
  %six = affine.load %m[1, 2] : !transposed
  vector.print %six : index

  %c0 = arith.constant 0 : index
  %pad = arith.constant 0 : i32
  %table = arith.constant dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2xi32>
  %which = arith.constant dense<[[2], [0]]> : tensor<2x1xindex>
  %rows = tensor.gather %table[%which] gather_dims([0]) : (tensor<3x2xi32>, tensor<2x1xindex>) -> tensor<2x2xi32>
  %both = vector.transfer_read %rows[%c0, %c0], %pad : tensor<2x2xi32>, vector<2x2xi32>
  vector.print %both : vector<2x2xi32>
  %points = arith.constant dense<[[2, 1], [1, 0]]> : tensor<2x2xi32>
  %cells = tensor.gather %table[%points] gather_dims([0, 1]) : (tensor<3x2xi32>, tensor<2x2xi32>) -> tensor<2x1x1xi32>
  %flat = tensor.collapse_shape %cells [[0, 1, 2]] : tensor<2x1x1xi32> into tensor<2xi32>
  %pair = vector.transfer_read %flat[%c0], %pad : tensor<2xi32>, vector<2xi32>
  vector.print %pair : vector<2xi32>
  return
}
