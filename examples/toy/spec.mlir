func.func @quadruple(%x: tensor<?xf32>) -> tensor<?xf32> {
  %four = arith.constant 4.0 : f32
  %y = linalg.map ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) (%value: f32, %unused: f32) {
    %scaled = arith.mulf %value, %four : f32
    linalg.yield %scaled : f32
  }
  return %y : tensor<?xf32>
}
