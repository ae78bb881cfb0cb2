// RUN: mlir-opt %s --linalg-specialize-generic-ops
#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>
func.func @fuzzed(%arg0: tensor<5x?x16xf32>, %arg1: tensor<5x69x16xf32>, %arg2: tensor<5x?x69xf32>) -> tensor<5x69x16xf32> {
  %0 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "reduction", "parallel", "parallel"]} ins(%arg2, %arg0 : tensor<5x?x69xf32>, tensor<5x?x16xf32>) outs(%arg1 : tensor<5x69x16xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %1 = arith.mulf %in, %in_0 : f32
    %2 = arith.addf %out, %1 : f32
    linalg.yield %2 : f32
  } -> tensor<5x69x16xf32>
  return %0 : tensor<5x69x16xf32>
}
