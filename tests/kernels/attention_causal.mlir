// CHECK: --shape 1x2x300x64 --shape 1x2x300x64 --shape 1x2x300x64 => attention
// CHECK: --shape 1x2x5x64 --shape 1x2x131x64 --shape 1x2x131x64 => attention
// CHECK: --shape 1x2x5x64 --shape 1x2x0x64 --shape 1x2x0x64 => attention
!q = tensor<1x2x?x64xbf16>
!k = tensor<1x2x?x64xbf16>
!scores = tensor<1x2x?x?xf32>
!weights = tensor<1x2x?x?xbf16>
!sums = tensor<1x2x?x64xf32>
#each = affine_map<(b, h, i, j) -> (b, h, i, j)>
#elementwise = {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
#result = affine_map<(b, h, i, j, r) -> (b, h, i, j)>
#left = affine_map<(b, h, i, j, r) -> (b, h, i, r)>
func.func @attention(%q: !q, %k: !k, %v: !k) -> !q {
  %c2 = arith.constant 2 : index
  %queries = tensor.dim %q, %c2 : !q
  %keys = tensor.dim %k, %c2 : !k
  %zero = arith.constant 0.0 : f32
  %scale = arith.constant 0.12500000 : f32
  %never = arith.constant 0xFF800000 : f32
  %room = tensor.empty(%queries, %keys) : !scores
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
  %empty = tensor.empty(%queries) : !sums
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %sums = linalg.contract indexing_maps = [#left, affine_map<(b, h, i, j, r) -> (b, h, r, j)>, #result]
      ins(%weights, %v : !weights, !k) outs(%zeros : !sums) -> !sums
  %out = arith.truncf %sums : !sums to !q
  return %out : !q
}
