func.func @f(%x: f32) -> complex<f32> {
  %large = arith.constant 3.0e38 : f32
  %same = arith.maxnumf %x, %large : f32
  %z = complex.create %same, %large : complex<f32>
  %r = complex.log %z : complex<f32>
  return %r : complex<f32>
}
