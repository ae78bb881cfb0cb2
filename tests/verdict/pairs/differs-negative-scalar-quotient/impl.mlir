// Bug: a quotient is cut, not rounded down. Shown by: a scalar of -1.
func.func @kernel(%arg0: tensor<1024xi32>, %arg1: i32) -> tensor<1024xi32> {
  %v6 = tensor.empty() : tensor<1024xi32>
  %v5 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]} ins(%arg0 : tensor<1024xi32>) outs(%v6 : tensor<1024xi32>) {
  ^bb0(%v1: i32, %v7: i32):
    %v2 = arith.constant 4 : i32
    %v3 = arith.divsi %arg1, %v2 : i32
    %v4 = arith.addi %v1, %v3 : i32
    linalg.yield %v4 : i32
  } -> tensor<1024xi32>
  return %v5 : tensor<1024xi32>
}
