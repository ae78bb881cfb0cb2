!a = tensor<4096x4096xf16>
!b = tensor<4096x4096xf16>
!sums = tensor<4096x4096xf32>
!out = tensor<4096x4096xf16>
#each = affine_map<(i, j) -> (i, j)>
func.func @layer(%a: !a, %b: !b, %bias: tensor<4096xf16>, %residual: !out) -> !out {
  %zero = arith.constant 0.0 : f32
  %half = arith.constant 0.5 : f32
  %one = arith.constant 1.0 : f32
  %root_half = arith.constant 0.70710678 : f32
  %empty = tensor.empty() : !sums
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %c = linalg.matmul ins(%a, %b : !a, !b) outs(%zeros : !sums) -> !sums
  %room = tensor.empty() : !out
  %y = linalg.generic {indexing_maps = [#each, affine_map<(i, j) -> (j)>, #each, #each], iterator_types = ["parallel", "parallel"]}
      ins(%c, %bias, %residual : !sums, tensor<4096xf16>, !out) outs(%room : !out) {
  ^bb0(%sum: f32, %shift: f16, %skipped: f16, %unused: f16):
    %wide_shift = arith.extf %shift : f16 to f32
    %wide_skipped = arith.extf %skipped : f16 to f32
    %x = arith.addf %sum, %wide_shift : f32
    %scaled = arith.mulf %x, %root_half : f32
    %erf = math.erf %scaled : f32
    %gate = arith.addf %erf, %one : f32
    %halved = arith.mulf %x, %half : f32
    %gelu = arith.mulf %halved, %gate : f32
    %total = arith.addf %gelu, %wide_skipped : f32
    %narrow = arith.truncf %total : f32 to f16
    linalg.yield %narrow : f16
  } -> !out
  return %y : !out
}
