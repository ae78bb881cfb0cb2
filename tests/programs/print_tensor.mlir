// An external function that takes a tensor, a constant one too; a softmax; and timers.
// PRINTS: rank = 2 offset = 0 sizes = [2, 3] strides = [3, 1] data =
// PRINTS: [[0.1,   0.2,   0.3],
// PRINTS: [[0.30061,   0.332225,   0.367165],
// KERNELS: row-reduction
func.func private @printMemrefF32(tensor<*xf32>)
func.func private @rtclock() -> f64
func.func private @nanoTime() -> i64 attributes {llvm.emit_c_interface}

func.func @softmax(%x: tensor<2x3xf32>) -> tensor<2x3xf32> attributes {no_inline} {
  %empty = tensor.empty() : tensor<2x3xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<2x3xf32>) outs(%empty : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

func.func @main() {
  %x = arith.constant dense<[[0.1, 0.2, 0.3], [4.0, 5.0, 7.0]]> : tensor<2x3xf32>
  %start = call @rtclock() : () -> f64
  %y = call @softmax(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %end = call @rtclock() : () -> f64
  %any_x = tensor.cast %x : tensor<2x3xf32> to tensor<*xf32>
  %any_y = tensor.cast %y : tensor<2x3xf32> to tensor<*xf32>
  call @printMemrefF32(%any_x) : (tensor<*xf32>) -> ()
  call @printMemrefF32(%any_y) : (tensor<*xf32>) -> ()
  %seconds = arith.subf %end, %start : f64
  vector.print %seconds : f64
  %now = call @nanoTime() : () -> i64
  vector.print %now : i64
  return
}
