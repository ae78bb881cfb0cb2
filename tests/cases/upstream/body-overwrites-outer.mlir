func.func @f(%x: i32, %y: i32) -> tensor<4xi32> {
  %c0 = arith.constant 0 : index
  %outer = tensor.splat %x : tensor<4xi32>
  %empty = tensor.empty() : tensor<4xi32>
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%empty : tensor<4xi32>) {
  ^bb0(%unused: i32):
    %i = linalg.index 0 : index
    %changed = tensor.insert %y into %outer[%i] : tensor<4xi32>
    %first = tensor.extract %changed[%c0] : tensor<4xi32>
    linalg.yield %first : i32
  } -> tensor<4xi32>
  return %r : tensor<4xi32>
}
