module attributes {transform.with_named_sequence} {
  func.func @f(%packed: tensor<1x1x3xi32>) -> tensor<2x1xi32> {
    %empty = tensor.empty() : tensor<2x1xi32>
    %r = linalg.unpack %packed inner_dims_pos = [0] inner_tiles = [3] into %empty : tensor<1x1x3xi32> -> tensor<2x1xi32>
    return %r : tensor<2x1xi32>
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %unpack = transform.structured.match ops{["linalg.unpack"]} in %root : (!transform.any_op) -> !transform.op<"linalg.unpack">
    %parts:4 = transform.structured.lower_unpack %unpack
        : (!transform.op<"linalg.unpack">) -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">, !transform.op<"tensor.extract_slice">)
    transform.yield
  }
}
