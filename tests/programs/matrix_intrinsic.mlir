// What vector.contract becomes under the matmul strategy; LLVM's code generator cannot take it as is.
// PRINTS: ( 7, 10, 15, 22 )
func.func @main() {
  %m = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : vector<4xf32>
  %square = llvm.intr.matrix.multiply %m, %m {lhs_rows = 2 : i32, lhs_columns = 2 : i32, rhs_columns = 2 : i32}
      : (vector<4xf32>, vector<4xf32>) -> vector<4xf32>
  vector.print %square : vector<4xf32>
  return
}
