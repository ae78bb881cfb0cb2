// Each op of arith.
!i = tensor<16xi32>
func.func @f(%a: !i, %b: !i) -> (!i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i) {
  %seven = arith.constant dense<7> : !i
  %one = arith.constant dense<1> : !i
  %low = arith.andi %b, %seven : !i
  %d = arith.ori %low, %one : !i
  %c = arith.cmpi ult, %a, %b : !i
  %r0 = arith.addi %a, %b : !i
  %r1 = arith.subi %a, %b : !i
  %r2 = arith.muli %a, %b : !i
  %r3 = arith.andi %a, %b : !i
  %r4 = arith.ori %a, %b : !i
  %r5 = arith.xori %a, %b : !i
  %r6 = arith.minsi %a, %b : !i
  %r7 = arith.maxsi %a, %b : !i
  %r8 = arith.minui %a, %b : !i
  %r9 = arith.maxui %a, %b : !i
  %r10 = arith.divsi %a, %d : !i
  %r11 = arith.divui %a, %d : !i
  %r12 = arith.ceildivsi %a, %d : !i
  %r13 = arith.ceildivui %a, %d : !i
  %r14 = arith.floordivsi %a, %d : !i
  %r15 = arith.remsi %a, %d : !i
  %r16 = arith.remui %a, %d : !i
  %r17 = arith.shli %a, %d : !i
  %r18 = arith.shrsi %a, %d : !i
  %r19 = arith.shrui %a, %d : !i
  %r20 = arith.select %c, %a, %b : tensor<16xi1>, !i
  func.return %r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15, %r16, %r17, %r18, %r19, %r20 : !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i
}

// -----
// An integer just above a tie of bf16, and the lowest one's remainder by -1.
func.func @f(%x: i32) -> (bf16, bf16, i32) {
  %one = arith.constant 1 : i32
  %tie = arith.constant 16842752 : i32
  %low = arith.andi %x, %one : i32
  %near = arith.ori %tie, %low : i32
  %negative = arith.subi %low, %tie : i32
  %a = arith.uitofp %near : i32 to bf16
  %b = arith.sitofp %negative : i32 to bf16
  %lowest = arith.constant -2147483648 : i32
  %odd = arith.ori %x, %one : i32
  %rest = arith.remsi %lowest, %odd : i32
  func.return %a, %b, %rest : bf16, bf16, i32
}

// -----
func.func @f(%a: i32, %b: i32) -> (i32, i1, i32, i32, i32, i32) {
  %s, %c = arith.addui_extended %a, %b : i32, i1
  %l, %h = arith.mulsi_extended %a, %b : i32
  %ul, %uh = arith.mului_extended %a, %b : i32
  func.return %s, %c, %l, %h, %ul, %uh : i32, i1, i32, i32, i32, i32
}

// -----
!f = tensor<16xf32>
func.func @f(%a: !f, %b: !f) -> (!f, !f, !f, !f, !f, !f, !f, !f, !f, !f, tensor<16xi1>) {
  %r0 = arith.addf %a, %b : !f
  %r1 = arith.subf %a, %b : !f
  %r2 = arith.mulf %a, %b : !f
  %r3 = arith.divf %a, %b : !f
  %r4 = arith.remf %a, %b : !f
  %r5 = arith.minimumf %a, %b : !f
  %r6 = arith.maximumf %a, %b : !f
  %r7 = arith.minnumf %a, %b : !f
  %r8 = arith.maxnumf %a, %b : !f
  %r9 = arith.negf %a : !f
  %r10 = arith.cmpf ule, %a, %b : !f
  func.return %r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8, %r9, %r10 : !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, tensor<16xi1>
}

// -----
!i = tensor<16xi32>
!f = tensor<16xf32>
func.func @f(%a: !i, %x: !f) -> (tensor<16xi64>, tensor<16xi64>, tensor<16xi8>, tensor<16xindex>, tensor<16xindex>, tensor<16xbf16>, tensor<16xf32>, tensor<16xf64>, tensor<16xf16>, tensor<16xi32>, tensor<16xi32>, tensor<16xi32>) {
  %r0 = arith.extsi %a : !i to tensor<16xi64>
  %r1 = arith.extui %a : !i to tensor<16xi64>
  %r2 = arith.trunci %a : !i to tensor<16xi8>
  %r3 = arith.index_cast %a : !i to tensor<16xindex>
  %r4 = arith.index_castui %a : !i to tensor<16xindex>
  %r5 = arith.sitofp %a : !i to tensor<16xbf16>
  %r6 = arith.uitofp %a : !i to tensor<16xf32>
  %r7 = arith.extf %x : !f to tensor<16xf64>
  %r8 = arith.truncf %x : !f to tensor<16xf16>
  %r9 = arith.fptosi %x : !f to tensor<16xi32>
  %r10 = arith.fptoui %x : !f to tensor<16xi32>
  %r11 = arith.bitcast %x : !f to tensor<16xi32>
  func.return %r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8, %r9, %r10, %r11 : tensor<16xi64>, tensor<16xi64>, tensor<16xi8>, tensor<16xindex>, tensor<16xindex>, tensor<16xbf16>, tensor<16xf32>, tensor<16xf64>, tensor<16xf16>, tensor<16xi32>, tensor<16xi32>, tensor<16xi32>
}

// -----
!f = tensor<16xf32>
func.func @f(%x: !f, %s: !f) -> (!f, !f, !f) {
  %small = arith.scaling_truncf %x, %s : !f, !f to tensor<16xf4E2M1FN>
  %power = arith.truncf %x : !f to tensor<16xf8E8M0FNU>
  %six = arith.truncf %x : !f to tensor<16xf6E3M2FN>
  %r0 = arith.scaling_extf %small, %s : tensor<16xf4E2M1FN>, !f to !f
  %r1 = arith.extf %power : tensor<16xf8E8M0FNU> to !f
  %r2 = arith.extf %six : tensor<16xf6E3M2FN> to !f
  func.return %r0, %r1, %r2 : !f, !f, !f
}

// -----
// Integers of over 64 bits, and a power of an index.
func.func @f(%x: i64, %y: i64) -> (i64, i64, f32, f64, i64, index) {
  %a = arith.extsi %x : i64 to i128
  %b = arith.extsi %y : i64 to i128
  %product = arith.muli %a, %b : i128
  %low, %high = arith.mulsi_extended %product, %product : i128
  %unsigned_low, %unsigned_high = arith.mului_extended %product, %a : i128
  %single = arith.sitofp %product : i128 to f32
  %double = arith.uitofp %product : i128 to f64
  %back = arith.fptosi %single : f32 to i128
  %lost = arith.subi %product, %back : i128
  %0 = arith.trunci %high : i128 to i64
  %1 = arith.trunci %unsigned_high : i128 to i64
  %2 = arith.trunci %lost : i128 to i64
  %base = arith.index_cast %x : i64 to index
  %three = arith.constant 3 : index
  %cube = math.ipowi %base, %three : index
  return %0, %1, %single, %double, %2, %cube : i64, i64, f32, f64, i64, index
}
