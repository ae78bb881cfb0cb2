// The plain version.
memref.global "private" @n : memref<1xf32> = dense<0.0>
func.func @kernel(%arg0: tensor<16xf32>) -> (tensor<16xf32>) {
  %v1 = memref.get_global @n : memref<1xf32>
  %v2 = arith.constant 0 : index
  %v3 = memref.load %v1[%v2] : memref<1xf32>
  %v4 = arith.constant 1.0 : f32
  %v5 = arith.addf %v3, %v4 : f32
  %v6 = arith.constant 0 : index
  memref.store %v5, %v1[%v6] : memref<1xf32>
  %v7 = arith.constant 0 : index
  %v8 = memref.load %v1[%v7] : memref<1xf32>
  %v11 = tensor.empty() : tensor<16xf32>
  %v13 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      ins(%arg0 : tensor<16xf32>) outs(%v11 : tensor<16xf32>) {
  ^bb0(%v9: f32, %v12: f32):
    %v10 = arith.divf %v9, %v8 : f32
    linalg.yield %v10 : f32
  } -> (tensor<16xf32>)
  return %v13 : tensor<16xf32>
}
