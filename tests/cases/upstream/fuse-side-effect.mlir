#same = affine_map<(i) -> (i)>
func.func @f(%x: tensor<4xi32>, %total: memref<i32>) -> tensor<4x3xi32> {
  %row = tensor.empty() : tensor<4xi32>
  %twice = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%x : tensor<4xi32>) outs(%row : tensor<4xi32>) {
  ^bb0(%a: i32, %unused: i32):
    %old = memref.atomic_rmw addi %a, %total[] : (i32, memref<i32>) -> i32
    %sum = arith.addi %a, %a : i32
    linalg.yield %sum : i32
  } -> tensor<4xi32>
  %rows = tensor.empty() : tensor<4x3xi32>
  %r = linalg.broadcast ins(%twice : tensor<4xi32>) outs(%rows : tensor<4x3xi32>) dimensions = [1]
  return %r : tensor<4x3xi32>
}
