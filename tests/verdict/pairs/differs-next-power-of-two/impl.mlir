// Bug: the bits are smeared by 1, 2, 4 and 8, but not by 16. The spec shifts by a count of bits.
func.func @kernel(%arg0: tensor<256xi32>) -> (tensor<256xi32>) {
  %v22 = tensor.empty() : tensor<256xi32>
  %v24 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      ins(%arg0 : tensor<256xi32>) outs(%v22 : tensor<256xi32>) {
  ^bb0(%v1: i32, %v23: i32):
    %v2 = arith.constant 2 : i32
    %v3 = arith.maxsi %v1, %v2 : i32
    %v4 = arith.constant 1073741824 : i32
    %v5 = arith.minsi %v3, %v4 : i32
    %v6 = arith.constant 1 : i32
    %v7 = arith.subi %v5, %v6 : i32
    %v8 = arith.constant 1 : i32
    %v9 = arith.shrsi %v7, %v8 : i32
    %v10 = arith.ori %v7, %v9 : i32
    %v11 = arith.constant 2 : i32
    %v12 = arith.shrsi %v10, %v11 : i32
    %v13 = arith.ori %v10, %v12 : i32
    %v14 = arith.constant 4 : i32
    %v15 = arith.shrsi %v13, %v14 : i32
    %v16 = arith.ori %v13, %v15 : i32
    %v17 = arith.constant 8 : i32
    %v18 = arith.shrsi %v16, %v17 : i32
    %v19 = arith.ori %v16, %v18 : i32
    %v20 = arith.constant 1 : i32
    %v21 = arith.addi %v19, %v20 : i32
    linalg.yield %v21 : i32
  } -> (tensor<256xi32>)
  return %v24 : tensor<256xi32>
}
