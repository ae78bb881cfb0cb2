// The plain version.
func.func @kernel(%arg0: tensor<128xf32>, %arg1: i32) -> (tensor<16xf32>) {
  %v9 = tensor.empty() : tensor<16xf32>
  %v11 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      outs(%v9 : tensor<16xf32>) {
  ^bb0(%v10: f32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0 : i32
    %v3 = arith.maxsi %arg1, %v2 : i32
    %v4 = arith.index_cast %v3 : i32 to index
    %v5 = arith.addi %v1, %v4 : index
    %v6 = arith.constant 128 : index
    %v7 = arith.remsi %v5, %v6 : index
    %v8 = tensor.extract %arg0[%v7] : tensor<128xf32>
    linalg.yield %v8 : f32
  } -> (tensor<16xf32>)
  return %v11 : tensor<16xf32>
}
