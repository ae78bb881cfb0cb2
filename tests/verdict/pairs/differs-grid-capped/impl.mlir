// Bug: the grid is capped at 256 blocks of 128, and no loop takes the rest.
func.func @k(%a: f32, %b: f32, %x: memref<?xf32>, %y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  %c256 = arith.constant 256 : index
  %z = arith.constant 0.0 : f32
  %n = memref.dim %x, %c0 : memref<?xf32>
  %g0 = arith.ceildivui %n, %c128 : index
  %g1 = arith.minui %g0, %c256 : index
  %g = arith.maxui %g1, %c1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %g, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1) {
    %o = arith.muli %bx, %c128 : index
    %i0 = arith.addi %o, %tx : index
    %i = arith.addi %i0, %c0 : index
    %ok = arith.cmpi ult, %i, %n : index
    scf.if %ok {
      %u = memref.load %x[%i] : memref<?xf32>
      %v = memref.load %y[%i] : memref<?xf32>
      %q = arith.mulf %b, %v : f32
      %q2 = arith.addf %q, %z : f32
      %r = math.fma %a, %u, %q2 : f32
      memref.store %r, %y[%i] : memref<?xf32>
    }
    gpu.terminator
  }
  return
}
