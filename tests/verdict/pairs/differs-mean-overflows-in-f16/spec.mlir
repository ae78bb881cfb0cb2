#map = affine_map<(d0) -> (d0)>
module {
  func.func @f(%arg0: memref<?xf16>, %arg1: memref<?xf16>, %arg2: memref<?xf16>) {
    linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%arg0, %arg1 : memref<?xf16>, memref<?xf16>) outs(%arg2 : memref<?xf16>) {
    ^bb0(%in: f16, %in_0: f16, %out: f16):
      %0 = arith.extf %in : f16 to f32
      %1 = arith.extf %in_0 : f16 to f32
      %cst = arith.constant 5.000000e-01 : f32
      %2 = arith.addf %0, %1 : f32
      %3 = arith.mulf %2, %cst : f32
      %4 = arith.truncf %3 : f32 to f16
      linalg.yield %4 : f16
    }
    return
  }
}
