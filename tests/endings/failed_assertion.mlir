// ENDS: run 1 sum.cu:7: sum: block: [0,0,0], thread: [1,1,0] Assertion `too far` failed.
// ENDS: check 1 thread (1, 0, 0) of block (0, 0, 0) fails an assertion: too far
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%sx = %c2, %sy = %c2, %sz = %c1) {
    %near = arith.cmpi ult, %x, %c1 : index
    cf.assert %near, "too far" loc(callsite("sum"("sum.cu":7:9) at "main.cu":10:8))
    gpu.terminator
  }
  return
}
