func.func @f(%x: index) -> index {
  %lowest = arith.constant -9223372036854775808 : index
  %one = arith.constant 1 : index
  %odd = arith.andi %x, %one : index
  %near = arith.ori %lowest, %odd : index
  %r = affine.apply affine_map<()[s] -> (s ceildiv 4)>()[%near]
  return %r : index
}
