// Bug: the lower clamp is -127, and not -128.
// Shown by: a of 127 and b of -128: -128 against -127.
func.func @kernel(%arg0: tensor<32x64xi8>, %arg1: tensor<64x32xi8>) -> (tensor<32x32xi8>) {
  %v1 = tensor.empty() : tensor<32x32xi32>
  %v2 = arith.constant 0 : i32
  %v3 = linalg.fill ins(%v2 : i32) outs(%v1 : tensor<32x32xi32>) -> tensor<32x32xi32>
  %v4 = linalg.generic {indexing_maps = [affine_map<(i, k, j) -> (i, k)>, affine_map<(i, k, j) -> (k, j)>, affine_map<(i, k, j) -> (i, j)>], iterator_types = ["parallel", "reduction", "parallel"]}
   ins(%arg0, %arg1 : tensor<32x64xi8>, tensor<64x32xi8>) outs(%v3 : tensor<32x32xi32>) {
  ^bb0(%v5: i8, %v6: i8, %v7: i32):
    %v8 = arith.extsi %v5 : i8 to i32
    %v9 = arith.extsi %v6 : i8 to i32
    %v10 = arith.muli %v8, %v9 : i32
    %v11 = arith.addi %v7, %v10 : i32
    linalg.yield %v11 : i32
  } -> tensor<32x32xi32>
  %v12 = tensor.empty() : tensor<32x32xi8>
  %v13 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
   ins(%v4 : tensor<32x32xi32>) outs(%v12 : tensor<32x32xi8>) {
  ^bb0(%v14: i32, %v15: i8):
    %v16 = arith.constant 2048 : i32
    %v17 = arith.addi %v14, %v16 : i32
    %v18 = arith.constant 12 : i32
    %v19 = arith.shrsi %v17, %v18 : i32
    %v20 = arith.constant -127 : i32
    %v21 = arith.maxsi %v19, %v20 : i32
    %v22 = arith.constant 127 : i32
    %v23 = arith.minsi %v21, %v22 : i32
    %v24 = arith.trunci %v23 : i32 to i8
    linalg.yield %v24 : i8
  } -> tensor<32x32xi8>
  return %v13 : tensor<32x32xi8>
}
