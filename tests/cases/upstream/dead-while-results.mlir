!t = tensor<6xi32>
func.func @f(%arg0: !t) -> !t {
  %0:2 = call @helper(%arg0, %arg0) : (!t, !t) -> (!t, !t)
  return %0#1 : !t
}
func.func private @helper(%arg0: !t, %arg1: !t) -> (!t, !t) {
  %0 = arith.constant dense<7> : !t
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %1:3 = scf.while (%arg4 = %c0, %arg5 = %arg0, %arg6 = %arg1) : (index, !t, !t) -> (index, !t, !t) {
    %3 = arith.cmpi ult, %arg4, %c1 : index
    scf.condition(%3) %arg4, %arg6, %arg6 : index, !t, !t
  } do {
  ^bb0(%arg4: index, %arg5: !t, %arg6: !t):
    scf.yield %c1, %arg6, %arg1 : index, !t, !t
  }
  %2:3 = scf.while (%arg4 = %c0, %arg5 = %1#2, %arg6 = %0) : (index, !t, !t) -> (index, !t, !t) {
    %3 = arith.cmpi ult, %arg4, %c1 : index
    scf.condition(%3) %c1, %1#2, %arg5 : index, !t, !t
  } do {
  ^bb0(%arg4: index, %arg5: !t, %arg6: !t):
    scf.yield %arg4, %arg5, %arg6 : index, !t, !t
  }
  return %2#2, %1#2 : !t, !t
}
