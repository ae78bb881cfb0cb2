// CHECK: => attention
!q = tensor<2x2x130x128xf16>
!k = tensor<2x2x200x128xf16>
!scores = tensor<2x2x130x200xf32>
!weights = tensor<2x2x130x200xf16>
!sums = tensor<2x2x130x128xf32>
#each = affine_map<(b, h, i, j) -> (b, h, i, j)>
#elementwise = {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
#result = affine_map<(b, h, i, j, r) -> (b, h, i, j)>
#left = affine_map<(b, h, i, j, r) -> (b, h, i, r)>
func.func @attention(%q: !q, %k: !k, %v: !k) -> !q {
  %zero = arith.constant 0.0 : f32
  %scale = arith.constant 0.08838835 : f32
  %room = tensor.empty() : !scores
  %no_scores = linalg.fill ins(%zero : f32) outs(%room : !scores) -> !scores
  %dots = linalg.contract indexing_maps = [#left, affine_map<(b, h, i, j, r) -> (b, h, j, r)>, #result]
      ins(%q, %k : !q, !k) outs(%no_scores : !scores) -> !scores
  %scores = linalg.generic #elementwise ins(%dots : !scores) outs(%room : !scores) {
  ^bb0(%dot: f32, %unused: f32):
    %scaled = arith.mulf %dot, %scale : f32
    linalg.yield %scaled : f32
  } -> !scores
  %shares = linalg.softmax dimension(3) ins(%scores : !scores) outs(%room : !scores) -> !scores
  %weights = arith.truncf %shares : !scores to !weights
  %empty = tensor.empty() : !sums
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %sums = linalg.contract indexing_maps = [#left, affine_map<(b, h, i, j, r) -> (b, h, r, j)>, #result]
      ins(%weights, %v : !weights, !k) outs(%zeros : !sums) -> !sums
  %out = arith.truncf %sums : !sums to !q
  return %out : !q
}
