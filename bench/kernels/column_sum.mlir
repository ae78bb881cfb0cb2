func.func @column_sum(%x: tensor<8192x8192xf32>) -> tensor<8192xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<8192xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<8192xf32>) -> tensor<8192xf32>
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<8192x8192xf32>) outs(%start : tensor<8192xf32>) dimensions = [0]
  return %sum : tensor<8192xf32>
}
