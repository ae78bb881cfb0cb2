// The plain version.
func.func @kernel(%arg0: tensor<256xi32>) -> (tensor<256xi32>) {
  %v13 = tensor.empty() : tensor<256xi32>
  %v15 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      ins(%arg0 : tensor<256xi32>) outs(%v13 : tensor<256xi32>) {
  ^bb0(%v1: i32, %v14: i32):
    %v2 = arith.constant 1 : i32
    %v3 = arith.constant 2 : i32
    %v4 = arith.maxsi %v1, %v3 : i32
    %v5 = arith.constant 1073741824 : i32
    %v6 = arith.minsi %v4, %v5 : i32
    %v7 = arith.constant 1 : i32
    %v8 = arith.subi %v6, %v7 : i32
    %v9 = math.ctlz %v8 : i32
    %v10 = arith.constant 32 : i32
    %v11 = arith.subi %v10, %v9 : i32
    %v12 = arith.shli %v2, %v11 : i32
    linalg.yield %v12 : i32
  } -> (tensor<256xi32>)
  return %v15 : tensor<256xi32>
}
