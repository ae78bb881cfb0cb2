// Bug: a search for NaN starts at element 1.
func.func @kernel(%arg0: tensor<4096xf32>) -> (i1) {
  %v1 = arith.constant 0 : i1
  %v2 = arith.constant 1 : index
  %v3 = arith.constant 4096 : index
  %v4 = arith.constant 1 : index
  %v11 = scf.for %v5 = %v2 to %v3 step %v4 iter_args(%v6 = %v1) -> (i1) {
    %v7 = tensor.extract %arg0[%v5] : tensor<4096xf32>
    %v8 = tensor.extract %arg0[%v5] : tensor<4096xf32>
    %v9 = arith.cmpf une, %v7, %v8 : f32
    %v10 = arith.ori %v6, %v9 : i1
    scf.yield %v10 : i1
  }
  return %v11 : i1
}
