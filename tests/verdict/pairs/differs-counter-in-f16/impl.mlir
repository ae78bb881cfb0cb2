// Bug: calls are counted in f16, which stops at 2048.
memref.global "private" @n : memref<1xf16> = dense<0.0>
func.func @kernel(%arg0: tensor<16xf32>) -> (tensor<16xf32>) {
  %v1 = memref.get_global @n : memref<1xf16>
  %v2 = arith.constant 0 : index
  %v3 = memref.load %v1[%v2] : memref<1xf16>
  %v4 = arith.constant 1.0 : f16
  %v5 = arith.addf %v3, %v4 : f16
  %v6 = arith.constant 0 : index
  memref.store %v5, %v1[%v6] : memref<1xf16>
  %v7 = arith.constant 0 : index
  %v8 = memref.load %v1[%v7] : memref<1xf16>
  %v9 = arith.extf %v8 : f16 to f32
  %v12 = tensor.empty() : tensor<16xf32>
  %v14 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      ins(%arg0 : tensor<16xf32>) outs(%v12 : tensor<16xf32>) {
  ^bb0(%v10: f32, %v13: f32):
    %v11 = arith.divf %v10, %v9 : f32
    linalg.yield %v11 : f32
  } -> (tensor<16xf32>)
  return %v14 : tensor<16xf32>
}
