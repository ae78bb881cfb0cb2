// A tensor keeps its value when it is stored to a global, and when that global is stored to.
// PRINTS: 1
// PRINTS: 2
// PRINTS: 2
ml_program.global private mutable @cache(dense<1.0> : tensor<4xf32>) : tensor<4xf32>

func.func @main() {
  %c3 = arith.constant 3 : index
  %old = ml_program.global_load @cache : tensor<4xf32>
  %new = arith.addf %old, %old : tensor<4xf32>
  ml_program.global_store @cache = %new : tensor<4xf32>
  %again = ml_program.global_load @cache : tensor<4xf32>
  %a = tensor.extract %old[%c3] : tensor<4xf32>
  %b = tensor.extract %new[%c3] : tensor<4xf32>
  %c = tensor.extract %again[%c3] : tensor<4xf32>
  vector.print %a : f32
  vector.print %b : f32
  vector.print %c : f32
  return
}
