#map = affine_map<(d0) -> (d0)>
module {
  func.func @f(%arg0: memref<?xf32>, %arg1: memref<?xf32>) {
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : memref<?xf32>) outs(%arg1 : memref<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %0 = math.roundeven %in : f32
      linalg.yield %0 : f32
    }
    return
  }
}
