// Bug: a position in a ring of 128 wraps only once.
func.func @kernel(%arg0: tensor<128xf32>, %arg1: i32) -> (tensor<16xf32>) {
  %v14 = tensor.empty() : tensor<16xf32>
  %v16 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      outs(%v14 : tensor<16xf32>) {
  ^bb0(%v15: f32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0 : i32
    %v3 = arith.maxsi %arg1, %v2 : i32
    %v4 = arith.index_cast %v3 : i32 to index
    %v5 = arith.addi %v1, %v4 : index
    %v6 = arith.constant 128 : index
    %v7 = arith.cmpi sge, %v5, %v6 : index
    %v8 = arith.constant 128 : index
    %v9 = arith.subi %v5, %v8 : index
    %v10 = arith.select %v7, %v9, %v5 : index
    %v11 = arith.constant 127 : index
    %v12 = arith.minsi %v10, %v11 : index
    %v13 = tensor.extract %arg0[%v12] : tensor<128xf32>
    linalg.yield %v13 : f32
  } -> (tensor<16xf32>)
  return %v16 : tensor<16xf32>
}
