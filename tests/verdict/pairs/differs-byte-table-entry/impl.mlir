// Bug: one entry is wrong in a table that decodes bytes.
func.func @kernel(%arg0: tensor<64xi8>) -> (tensor<64xf32>) {
  %v8 = tensor.empty() : tensor<256xf32>
  %v10 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      outs(%v8 : tensor<256xf32>) {
  ^bb0(%v9: f32):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 126 : index
    %v3 = arith.cmpi eq, %v1, %v2 : index
    %v4 = arith.constant 480.0 : f32
    %v5 = arith.index_cast %v1 : index to i8
    %v6 = arith.sitofp %v5 : i8 to f32
    %v7 = arith.select %v3, %v4, %v6 : f32
    linalg.yield %v7 : f32
  } -> (tensor<256xf32>)
  %v15 = tensor.empty() : tensor<64xf32>
  %v17 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      ins(%arg0 : tensor<64xi8>) outs(%v15 : tensor<64xf32>) {
  ^bb0(%v11: i8, %v16: f32):
    %v12 = arith.extui %v11 : i8 to i32
    %v13 = arith.index_cast %v12 : i32 to index
    %v14 = tensor.extract %v10[%v13] : tensor<256xf32>
    linalg.yield %v14 : f32
  } -> (tensor<64xf32>)
  return %v17 : tensor<64xf32>
}
