// Bug: the sum is taken in f16, before the widening.
#map = affine_map<(d0) -> (d0)>
module {
  func.func @f(%arg0: memref<?xf16>, %arg1: memref<?xf16>, %arg2: memref<?xf16>) {
    linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%arg0, %arg1 : memref<?xf16>, memref<?xf16>) outs(%arg2 : memref<?xf16>) {
    ^bb0(%in: f16, %in_0: f16, %out: f16):
      %cst = arith.constant 5.000000e-01 : f16
      %0 = arith.addf %in, %in_0 : f16
      %1 = arith.mulf %0, %cst : f16
      linalg.yield %1 : f16
    }
    return
  }
}
