func.func @f(%x: index) -> index {
  %lowest = arith.constant -9223372036854775808 : index
  %same = arith.minsi %x, %lowest : index
  %r = affine.apply affine_map<()[s] -> (s ceildiv 4)>()[%same]
  return %r : index
}
