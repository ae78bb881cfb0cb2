// CHECK: --entry until_small => ...
// CHECK: --entry growing --input _ --input 4 => ...
// CHECK: --entry branches => serial
// CHECK: --entry recursive => elementwise
// CHECK: --entry scalar_math => serial
// CHECK: --entry either --input _ --input true => elementwise
!v = tensor<50xf32>
// The host has to read the device's data to know when to stop.
func.func @until_small(%x: !v) -> (!v, i32) {
  %none = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %limit = arith.constant 0.01 : f32
  %half = arith.constant dense<0.5> : !v
  %zero = arith.constant dense<0.0> : tensor<f32>
  %y, %rounds = scf.while (%now = %x, %count = %none) : (!v, i32) -> (!v, i32) {
    %size = math.absf %now : !v
    %largest = linalg.reduce { arith.maximumf } ins(%size : !v) outs(%zero : tensor<f32>) dimensions = [0]
    %value = tensor.extract %largest[] : tensor<f32>
    %more = arith.cmpf ogt, %value, %limit : f32
    scf.condition(%more) %now, %count : !v, i32
  } do {
  ^bb0(%now: !v, %count: i32):
    %next = arith.mulf %now, %half : !v
    %counted = arith.addi %count, %one : i32
    scf.yield %next, %counted : !v, i32
  }
  return %y, %rounds : !v, i32
}
// Each round makes a new buffer.
func.func @growing(%x: tensor<?xi32>, %rounds: index) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %rounds step %c1 iter_args(%now = %x) -> tensor<?xi32> {
    %twice = arith.addi %now, %now : tensor<?xi32>
    %next = tensor.concat dim(0) %now, %twice : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
    scf.yield %next : tensor<?xi32>
  }
  return %y : tensor<?xi32>
}
func.func @branches(%m: memref<8xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %seed = arith.constant 3 : i32
  cf.br ^test(%c0, %seed : index, i32)
^test(%i: index, %hash: i32):
  %more = index.cmp slt(%i, %c8)
  cf.cond_br %more, ^step, ^done
^step:
  %x = memref.load %m[%i] : memref<8xi32>
  %mixed = arith.muli %hash, %seed : i32
  %next = arith.xori %mixed, %x : i32
  %after = index.add %i, %c1
  cf.br ^test(%after, %next : index, i32)
^done:
  return %hash : i32
}
func.func private @bits(%n: i8) -> i8 {
  %zero = arith.constant 0 : i8
  %one = arith.constant 1 : i8
  %none = arith.cmpi eq, %n, %zero : i8
  %count = scf.if %none -> i8 {
    scf.yield %zero : i8
  } else {
    %rest = arith.shrui %n, %one : i8
    %below = func.call @bits(%rest) : (i8) -> i8
    %all = arith.addi %below, %one : i8
    scf.yield %all : i8
  }
  return %count : i8
}
func.func @recursive(%x: tensor<40xi8>) -> tensor<40xi8> {
  %y = linalg.map ins(%x : tensor<40xi8>) outs(%x : tensor<40xi8>) (%e: i8, %unused: i8) {
    %count = func.call @bits(%e) : (i8) -> i8
    linalg.yield %count : i8
  }
  return %y : tensor<40xi8>
}
func.func @scalar_math(%x: f64) -> f64 {
  %y = math.tanh %x : f64
  return %y : f64
}
func.func @either(%x: !v, %negate: i1) -> !v {
  %y = scf.if %negate -> !v {
    %negated = arith.negf %x : !v
    scf.yield %negated : !v
  } else {
    scf.yield %x : !v
  }
  return %y : !v
}
