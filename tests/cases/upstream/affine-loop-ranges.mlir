#map = affine_map<()[s0] -> (s0, 2)>
func.func @f(%arg0: f32, %arg1: f32) -> f32 {
  %c7 = arith.constant 7 : index
  %0 = affine.for %arg2 = 2 to min #map()[%c7] step 4 iter_args(%arg3 = %arg0) -> (f32) {
    affine.yield %arg1 : f32
  }
  return %0 : f32
}
