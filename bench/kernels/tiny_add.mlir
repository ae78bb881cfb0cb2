func.func @add(%a: tensor<256xf32>, %b: tensor<256xf32>) -> tensor<256xf32> {
  %sum = arith.addf %a, %b : tensor<256xf32>
  return %sum : tensor<256xf32>
}
