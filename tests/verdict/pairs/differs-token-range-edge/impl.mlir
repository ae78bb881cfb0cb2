// Bug: a range of ids takes in one too many. Shown by: 32100.
func.func @kernel(%arg0: tensor<1024xi32>) -> tensor<1024xi32> {
  %v8 = tensor.empty() : tensor<1024xi32>
  %v7 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]} ins(%arg0 : tensor<1024xi32>) outs(%v8 : tensor<1024xi32>) {
  ^bb0(%v1: i32, %v9: i32):
    %v2 = arith.constant 32000 : i32
    %v3 = arith.subi %v1, %v2 : i32
    %v4 = arith.constant 100 : i32
    %v5 = arith.cmpi ule, %v3, %v4 : i32
    %v6 = arith.extui %v5 : i1 to i32
    linalg.yield %v6 : i32
  } -> tensor<1024xi32>
  return %v7 : tensor<1024xi32>
}
