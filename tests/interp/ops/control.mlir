// Each op of ub, func, cf, scf and affine.
func.func private @twice(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  func.return %y : i32
}
func.func @f(%x: i32) -> i32 {
  %callee = func.constant @twice : (i32) -> i32
  %y = func.call_indirect %callee(%x) : (i32) -> i32
  %z = func.call @twice(%y) : (i32) -> i32
  func.return %z : i32
}

// -----
func.func @f(%x: i32) -> i32 {
  %three = arith.constant 3 : i32
  %low = arith.andi %x, %three : i32
  %small = arith.cmpi ule, %low, %three : i32
  cf.assert %small, "two bits hold at most 3"
  %unused = ub.poison : i32
  cf.switch %low : i32, [default: ^end(%x, %unused : i32, i32), 1: ^one(%low : i32), 2: ^end(%three, %x : i32, i32)]
^one(%v: i32):
  %negative = arith.cmpi slt, %x, %v : i32
  cf.cond_br %negative, ^end(%v, %v : i32, i32), ^square
^square:
  %square = arith.muli %x, %x : i32
  cf.br ^end(%square, %x : i32, i32)
^end(%r: i32, %other: i32):
  func.return %r : i32
}

// -----
func.func @f(%x: i32) -> i32 {
  %twice = arith.addi %x, %x : i32
  %one = arith.constant 1 : i32
  %odd = arith.cmpi eq, %twice, %one : i32
  cf.cond_br %odd, ^never, ^end
^never:
  ub.unreachable
^end:
  func.return %twice : i32
}

// -----
func.func @f(%t: tensor<8xi32>, %x: i32) -> (tensor<8xi32>, i32, i32, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %zero = arith.constant 0 : i32
  %reversed = scf.forall (%i) in (8) shared_outs(%out = %t) -> tensor<8xi32> {
    %from = affine.apply affine_map<(i) -> (7 - i)>(%i)
    %part = tensor.extract_slice %t[%from] [1] [1] : tensor<8xi32> to tensor<1xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %part into %out[%i] [1] [1] : tensor<1xi32> into tensor<8xi32>
    }
  }
  %sum = scf.parallel (%i) = (%c0) to (%c8) step (%c1) init (%x) -> i32 {
    %v = tensor.extract %t[%i] : tensor<8xi32>
    scf.reduce(%v : i32) {
    ^bb0(%a: i32, %b: i32):
      %s = arith.addi %a, %b : i32
      scf.reduce.return %s : i32
    }
  }
  %ones:2 = scf.while (%rest = %x, %n = %zero) : (i32, i32) -> (i32, i32) {
    %more = arith.cmpi ne, %rest, %zero : i32
    scf.condition(%more) %rest, %n : i32, i32
  } do {
  ^bb0(%rest: i32, %n: i32):
    %one = arith.constant 1 : i32
    %less = arith.subi %rest, %one : i32
    %cleared = arith.andi %rest, %less : i32
    %m = arith.addi %n, %one : i32
    scf.yield %cleared, %m : i32, i32
  }
  %mixed = scf.for %i = %c0 to %c8 step %c1 iter_args(%s = %x) -> i32 {
    %v = tensor.extract %t[%i] : tensor<8xi32>
    %next = scf.index_switch %i -> i32
    case 2 { scf.yield %v : i32 }
    default {
      %larger = arith.cmpi sgt, %v, %s : i32
      %w = scf.if %larger -> i32 {
        %d = scf.execute_region -> i32 {
          %e = arith.subi %v, %s : i32
          scf.yield %e : i32
        }
        scf.yield %d : i32
      } else {
        scf.yield %s : i32
      }
      scf.yield %w : i32
    }
    scf.yield %next : i32
  }
  func.return %reversed, %sum, %ones#1, %mixed : tensor<8xi32>, i32, i32, i32
}

// -----
func.func @f(%m: memref<4x8xi32>, %out: memref<4x8xi32>, %n: index) -> (i32, index, index) {
  affine.for %i = 0 to 4 {
    affine.prefetch %m[%i, 0], read, locality<3>, data : memref<4x8xi32>
    %row = affine.vector_load %m[3 - %i, 2] : memref<4x8xi32>, vector<4xi32>
    affine.vector_store %row, %out[%i, 4] : memref<4x8xi32>, vector<4xi32>
    affine.if affine_set<(i) : (i mod 2 == 0)>(%i) {
      %v = affine.load %m[%i, %i * 2 + 1] : memref<4x8xi32>
      affine.store %v, %out[%i floordiv 2, 0] : memref<4x8xi32>
    }
  }
  %total = affine.parallel (%i, %j) = (0, 1) to (4, 8) step (1, 3) reduce ("addi") -> i32 {
    %v = affine.load %m[%i, %j] : memref<4x8xi32>
    affine.yield %v : i32
  }
  %capped = affine.min affine_map<()[n] -> (n, 100)>()[%n]
  %small = affine.max affine_map<()[n] -> (n, -100)>()[%capped]
  %digits:2 = affine.delinearize_index %small into (7) : index, index
  %swapped = affine.linearize_index [%digits#1, %digits#0] by (3) : index
  func.return %total, %small, %swapped : i32, index, index
}

// -----
func.func @f(%c: i1, %t: tensor<4xi32>, %v: i32) -> (tensor<4xi32>, tensor<4xi32>) {
  %c0 = arith.constant 0 : index
  %u = arith.addi %t, %t : tensor<4xi32>
  %r = scf.execute_region -> tensor<4xi32> {
    cf.cond_br %c, ^a, ^b
  ^a:
    %y = tensor.insert %v into %u[%c0] : tensor<4xi32>
    scf.yield %y : tensor<4xi32>
  ^b:
    scf.yield %u : tensor<4xi32>
  }
  return %r, %u : tensor<4xi32>, tensor<4xi32>
}

// -----
func.func @f(%a: i32) -> (i32) {
  %lo = arith.constant 9223372036854775800 : index
  %hi = arith.constant 9223372036854775807 : index
  %c5 = arith.constant 5 : index
  %z = scf.parallel (%i) = (%lo) to (%hi) step (%c5) init (%a) -> i32 {
    scf.reduce(%a : i32) { ^bb0(%l: i32, %k: i32):
      %s = arith.addi %l, %k : i32
      scf.reduce.return %s : i32 }
  }
  return %z : i32
}

// -----
// Cases that differ only above 32 bits.
func.func @f(%x: i64) -> i64 {
  %bits = arith.constant 4294967297 : i64
  %flag = arith.andi %x, %bits : i64
  %two = arith.constant 2 : i64
  cf.switch %flag : i64, [default: ^end(%x : i64), 4294967296: ^end(%two : i64), 1: ^end(%bits : i64)]
^end(%r: i64):
  func.return %r : i64
}
