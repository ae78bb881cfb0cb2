// Bug: a test for equal rows skips the last element.
func.func @kernel(%arg0: tensor<2x500xi32>, %arg1: tensor<2x500xi32>) -> tensor<2xi32> {
  %v15 = tensor.empty() : tensor<2xi32>
  %v14 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%v15 : tensor<2xi32>) {
  ^bb0(%v16: i32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant true
    %v3 = arith.constant 0 : index
    %v4 = arith.constant 499 : index
    %v5 = arith.constant 1 : index
    %v8 = scf.for %v6 = %v3 to %v4 step %v5 iter_args(%v7 = %v2) -> (i1) {
      %v9 = tensor.extract %arg0[%v1, %v6] : tensor<2x500xi32>
      %v10 = tensor.extract %arg1[%v1, %v6] : tensor<2x500xi32>
      %v11 = arith.cmpi eq, %v9, %v10 : i32
      %v12 = arith.andi %v7, %v11 : i1
      scf.yield %v12 : i1
    }
    %v13 = arith.extui %v8 : i1 to i32
    linalg.yield %v13 : i32
  } -> tensor<2xi32>
  return %v14 : tensor<2xi32>
}
