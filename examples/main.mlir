// A test as upstream writes them: lockstep run main.mlir -e main --entry-point-result=void | FileCheck main.mlir
func.func @main() {
  %x = arith.constant dense<[1, 2, 3]> : vector<3xi32>
  %y = arith.muli %x, %x : vector<3xi32>
  // CHECK: ( 1, 4, 9 )
  vector.print %y : vector<3xi32>
  return
}
