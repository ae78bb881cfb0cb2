// As exporters write it: attributes of an unknown dialect, the generic form, weights as resources,
// globals that change, and an assertion.
// PRINTS: ( 3, 5 )
// PRINTS: 1
// PRINTS: 2
module attributes {torch.debug_module_name = "Net", mine.layout = #mine.layout<"rows">} {
  ml_program.global private mutable @global_seed(dense<0> : tensor<i64>) : tensor<i64>
  ml_program.global private @bias(dense<1.0> : tensor<2xf32>) : tensor<2xf32>
  memref.global "private" @calls : memref<i32> = dense<1>

  func.func private @forward(%x: tensor<?xf32> {mine.name = "x"}) -> tensor<2xf32> {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %size = tensor.dim %x, %c0 : tensor<?xf32>
    %fits = arith.cmpi eq, %size, %c2 : index
    cf.assert %fits, "mismatching size"
    %input = tensor.cast %x : tensor<?xf32> to tensor<2xf32>
    %weights = arith.constant dense_resource<weights> : tensor<2xf32>
    %bias = ml_program.global_load @bias : tensor<2xf32>
    %scaled = "arith.mulf"(%input, %weights) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    %y = arith.addf %scaled, %bias : tensor<2xf32>
    %seed = ml_program.global_load @global_seed : tensor<i64>
    %one = arith.constant dense<1> : tensor<i64>
    %next = arith.addi %seed, %one : tensor<i64>
    ml_program.global_store @global_seed = %next : tensor<i64>
    return %y : tensor<2xf32>
  }

  func.func @main() {
    %c0 = arith.constant 0 : index
    %pad = arith.constant 0.0 : f32
    %two = arith.constant dense<2.0> : tensor<2xf32>
    %x = tensor.cast %two : tensor<2xf32> to tensor<?xf32>
    %y = call @forward(%x) : (tensor<?xf32>) -> tensor<2xf32>
    %values = vector.transfer_read %y[%c0], %pad : tensor<2xf32>, vector<2xf32>
    vector.print %values : vector<2xf32>
    %seed = ml_program.global_load @global_seed : tensor<i64>
    %count = tensor.extract %seed[] : tensor<i64>
    vector.print %count : i64
    %calls = memref.get_global @calls : memref<i32>
    %before = memref.load %calls[] : memref<i32>
    %after = arith.addi %before, %before : i32
    memref.store %after, %calls[] : memref<i32>
    vector.print %after : i32
    return
  }
}

{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000000803F00000040"
    }
  }
#-}
