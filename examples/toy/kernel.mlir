func.func @quadruple(%x: tensor<?xf32>) -> tensor<?xf32> {
  %twice = "toy.double"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %y = "toy.double"(%twice) : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
