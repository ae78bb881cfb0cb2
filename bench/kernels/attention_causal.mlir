!q = tensor<4x32x4096x128xf16>
!k = tensor<4x32x4096x128xf16>
!scores = tensor<4x32x4096x4096xf32>
!weights = tensor<4x32x4096x4096xf16>
!sums = tensor<4x32x4096x128xf32>
#each = affine_map<(b, h, i, j) -> (b, h, i, j)>
#elementwise = {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
#result = affine_map<(b, h, i, j, r) -> (b, h, i, j)>
#left = affine_map<(b, h, i, j, r) -> (b, h, i, r)>
func.func @attention(%q: !q, %k: !k, %v: !k) -> !q {
  %zero = arith.constant 0.0 : f32
  %scale = arith.constant 0.08838835 : f32
  %never = arith.constant 0xFF800000 : f32
  %room = tensor.empty() : !scores
  %no_scores = linalg.fill ins(%zero : f32) outs(%room : !scores) -> !scores
  %dots = linalg.contract indexing_maps = [#left, affine_map<(b, h, i, j, r) -> (b, h, j, r)>, #result]
      ins(%q, %k : !q, !k) outs(%no_scores : !scores) -> !scores
  %scores = linalg.generic #elementwise ins(%dots : !scores) outs(%room : !scores) {
  ^bb0(%dot: f32, %unused: f32):
    %scaled = arith.mulf %dot, %scale : f32
    %query = linalg.index 2 : index
    %key = linalg.index 3 : index
    %is_seen = arith.cmpi ule, %key, %query : index
    %masked = arith.select %is_seen, %scaled, %never : f32
    linalg.yield %masked : f32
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
