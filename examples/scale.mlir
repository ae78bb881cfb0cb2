// Multiplies a vector by a number. It is the spec of scale.ptx.
func.func @scale(%x: tensor<?xf32>, %a: f32) -> tensor<?xf32> {
  %y = linalg.map ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) (%value: f32, %old: f32) {
    %scaled = arith.mulf %value, %a : f32
    linalg.yield %scaled : f32
  }
  return %y : tensor<?xf32>
}
