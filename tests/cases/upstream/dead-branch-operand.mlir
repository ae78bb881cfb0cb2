// RUN: mlir-opt %s --remove-dead-values
func.func @fuzzed(%arg0: i32, %arg1: tensor<6xi32>, %arg2: tensor<1xi32>, %arg3: index, %arg4: i1) {
  %c5 = arith.constant 5 : index
  %inserted = tensor.insert %arg0 into %arg1[%c5] : tensor<6xi32>
  %0:2 = scf.forall (%arg5) in (6) shared_outs(%arg6 = %inserted, %arg7 = %arg1) -> (tensor<6xi32>, tensor<6xi32>) {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %arg2 into %arg6[%arg5] [1] [1] : tensor<1xi32> into tensor<6xi32>
    }
  }
  cf.br ^bb1(%c5, %0#0 : index, tensor<6xi32>)
^bb1(%1: index, %2: tensor<6xi32>):  // 2 preds: ^bb0, ^bb2
  cf.cond_br %arg4, ^bb2, ^bb3
^bb2:  // pred: ^bb1
  cf.br ^bb1(%arg3, %0#1 : index, tensor<6xi32>)
^bb3:  // pred: ^bb1
  return
}
