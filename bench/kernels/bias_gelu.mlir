!matrix = tensor<8192x8192xf32>
func.func @bias_gelu(%x: !matrix, %bias: tensor<8192xf32>) -> !matrix {
  %half = arith.constant dense<0.5> : !matrix
  %one = arith.constant dense<1.0> : !matrix
  %root_half = arith.constant dense<0.70710678> : !matrix
  %empty = tensor.empty() : !matrix
  %rows = linalg.broadcast ins(%bias : tensor<8192xf32>) outs(%empty : !matrix) dimensions = [0]
  %z = arith.addf %x, %rows : !matrix
  %scaled = arith.mulf %z, %root_half : !matrix
  %erf = math.erf %scaled : !matrix
  %gate = arith.addf %erf, %one : !matrix
  %half_z = arith.mulf %z, %half : !matrix
  %y = arith.mulf %half_z, %gate : !matrix
  return %y : !matrix
}
