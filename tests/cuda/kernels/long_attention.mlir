// Four steps along the keys, so both rings of two stages start over.
!q = tensor<72x16xf16>
!k = tensor<400x16xf16>
!scores = tensor<72x400xf32>
!sums = tensor<72x16xf32>
func.func @attention(%q: !q, %k: !k, %v: !k) -> !sums {
  %no_scores = arith.constant dense<0.0> : !scores
  %zeros = arith.constant dense<0.0> : !sums
  %scores = linalg.contract indexing_maps = [affine_map<(i, j, r) -> (i, r)>, affine_map<(i, j, r) -> (j, r)>, affine_map<(i, j, r) -> (i, j)>]
      ins(%q, %k : !q, !k) outs(%no_scores : !scores) -> !scores
  %shares = linalg.softmax dimension(1) ins(%scores : !scores) outs(%no_scores : !scores) -> !scores
  %weights = arith.truncf %shares : !scores to tensor<72x400xf16>
  %sums = linalg.matmul ins(%weights, %v : tensor<72x400xf16>, !k) outs(%zeros : !sums) -> !sums
  return %sums : !sums
}
