func.func @f(%x: f32) -> f32 {
  %base = arith.constant -2.0 : f32
  %whole = math.floor %x : f32
  %r = math.powf %base, %whole : f32
  return %r : f32
}
