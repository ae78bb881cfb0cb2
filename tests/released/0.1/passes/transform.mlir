module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%arg0: !transform.any_op) {
    transform.apply_cse to %arg0 : !transform.any_op
    transform.yield 
  }
}
