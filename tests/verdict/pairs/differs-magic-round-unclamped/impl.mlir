// Bug: rounding by a magic add, with no clamp to where that works.
#map = affine_map<(d0) -> (d0)>
module {
  func.func @f(%arg0: memref<?xf32>, %arg1: memref<?xf32>) {
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : memref<?xf32>) outs(%arg1 : memref<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %cst = arith.constant 0x4B400000 : f32
      %0 = arith.addf %in, %cst : f32
      %1 = arith.subf %0, %cst : f32
      linalg.yield %1 : f32
    }
    return
  }
}
