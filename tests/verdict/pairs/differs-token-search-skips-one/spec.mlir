// The plain version.
func.func @kernel(%arg0: tensor<2x512xi32>) -> (tensor<2xi1>) {
  %v13 = tensor.empty() : tensor<2xi1>
  %v15 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      outs(%v13 : tensor<2xi1>) {
  ^bb0(%v14: i1):
    %v1 = linalg.index 0 : index
    %v2 = arith.constant 0 : i1
    %v3 = arith.constant 0 : index
    %v4 = arith.constant 512 : index
    %v5 = arith.constant 1 : index
    %v12 = scf.for %v6 = %v3 to %v4 step %v5 iter_args(%v7 = %v2) -> (i1) {
      %v8 = tensor.extract %arg0[%v1, %v6] : tensor<2x512xi32>
      %v9 = arith.constant 32000 : i32
      %v10 = arith.cmpi eq, %v8, %v9 : i32
      %v11 = arith.ori %v7, %v10 : i1
      scf.yield %v11 : i1
    }
    linalg.yield %v12 : i1
  } -> (tensor<2xi1>)
  return %v15 : tensor<2xi1>
}
