// Two query heads share one of keys, and the causal mask is added, as PyTorch exports it. The second
// block of 128 queries starts in the first head and ends in the second.
// CHECK: => attention
!q = tensor<2x160x16xf16>
!k = tensor<160x16xf16>
!scores = tensor<2x160x160xf32>
!sums = tensor<2x160x16xf32>
#each = affine_map<(h, i, j) -> (h, i, j)>
#result = affine_map<(h, i, j, r) -> (h, i, j)>
#left = affine_map<(h, i, j, r) -> (h, i, r)>
func.func @attention(%q: !q, %k: !k, %v: !k) -> !q {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %never = arith.constant 0xFF800000 : f32
  %room = tensor.empty() : !scores
  %no_scores = linalg.fill ins(%zero : f32) outs(%room : !scores) -> !scores
  %dots = linalg.contract indexing_maps = [#left, affine_map<(h, i, j, r) -> (j, r)>, #result]
      ins(%q, %k : !q, !k) outs(%no_scores : !scores) -> !scores
  %scores = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%dots : !scores) outs(%room : !scores) {
  ^bb0(%dot: f32, %unused: f32):
    %query = linalg.index 1 : index
    %key = linalg.index 2 : index
    %ahead = arith.subi %key, %query : index
    %is_seen = arith.cmpi sle, %ahead, %c0 : index
    %mask = arith.select %is_seen, %zero, %never : f32
    %masked = arith.addf %dot, %mask : f32
    linalg.yield %masked : f32
  } -> !scores
  %rows = tensor.collapse_shape %scores [[0, 1], [2]] : !scores into tensor<320x160xf32>
  %shares = linalg.softmax dimension(1) ins(%rows : tensor<320x160xf32>) outs(%rows : tensor<320x160xf32>) -> tensor<320x160xf32>
  %heads = tensor.expand_shape %shares [[0, 1], [2]] output_shape [2, 160, 160] : tensor<320x160xf32> into !scores
  %weights = arith.truncf %heads : !scores to tensor<2x160x160xf16>
  %empty = tensor.empty() : !sums
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %sums = linalg.contract indexing_maps = [#left, affine_map<(h, i, j, r) -> (r, j)>, #result]
      ins(%weights, %v : tensor<2x160x160xf16>, !k) outs(%zeros : !sums) -> !sums
  %out = arith.truncf %sums : !sums to !q
  return %out : !q
}
