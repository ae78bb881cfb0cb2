func.func @twice(%x: tensor<1000xf32>) -> tensor<1000xf32> {
  %y = arith.addf %x, %x : tensor<1000xf32>
  return %y : tensor<1000xf32>
}
