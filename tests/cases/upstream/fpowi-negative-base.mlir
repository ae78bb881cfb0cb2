func.func @f(%arg0: f64, %arg1: i32) -> f64 {
  %0 = math.fpowi %arg0, %arg1 : f64, i32
  return %0 : f64
}
