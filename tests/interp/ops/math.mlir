// Each op of math.
!f = tensor<16xf32>
func.func @f(%a: !f) -> (!f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f) {
  %one = arith.constant dense<1.0> : !f
  %above = arith.addf %a, %one : !f
  %r0 = math.absf %a : !f
  %r1 = math.acos %a : !f
  %r2 = math.asin %a : !f
  %r3 = math.asinh %a : !f
  %r4 = math.atan %a : !f
  %r5 = math.atanh %a : !f
  %r6 = math.cbrt %a : !f
  %r7 = math.ceil %a : !f
  %r8 = math.cos %a : !f
  %r9 = math.cosh %a : !f
  %r10 = math.erf %a : !f
  %r11 = math.erfc %a : !f
  %r12 = math.exp %a : !f
  %r13 = math.exp2 %a : !f
  %r14 = math.expm1 %a : !f
  %r15 = math.acosh %above : !f
  func.return %r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15 : !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f
}

// -----
!f = tensor<16xf32>
func.func @f(%a: !f) -> (!f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f) {
  %r0 = math.floor %a : !f
  %r1 = math.log %a : !f
  %r2 = math.log10 %a : !f
  %r3 = math.log1p %a : !f
  %r4 = math.log2 %a : !f
  %r5 = math.round %a : !f
  %r6 = math.roundeven %a : !f
  %r7 = math.rsqrt %a : !f
  %r8 = math.sin %a : !f
  %r9 = math.sinh %a : !f
  %r10 = math.sqrt %a : !f
  %r11 = math.tan %a : !f
  %r12 = math.tanh %a : !f
  %r13 = math.trunc %a : !f
  func.return %r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8, %r9, %r10, %r11, %r12, %r13 : !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f
}

// -----
!f = tensor<16xf32>
func.func @f(%a: !f, %b: !f, %c: !f) -> (!f, !f, !f, !f, !f, tensor<16xi1>, tensor<16xi1>, tensor<16xi1>, tensor<16xi1>) {
  %ratio = arith.divf %a, %b : !f
  %r0 = math.atan2 %a, %b : !f
  %r1 = math.copysign %a, %b : !f
  %r2 = math.powf %a, %b : !f
  %r3 = math.fma %a, %b, %c : !f
  %r4 = math.clampf %a to [%b, %c] : !f
  %r5 = math.isfinite %ratio : !f
  %r6 = math.isinf %ratio : !f
  %r7 = math.isnan %ratio : !f
  %r8 = math.isnormal %ratio : !f
  func.return %r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8 : !f, !f, !f, !f, !f, tensor<16xi1>, tensor<16xi1>, tensor<16xi1>, tensor<16xi1>
}

// -----
func.func @f(%x: f32) -> (f32, f32) {
  %s, %c = math.sincos %x : f32
  func.return %s, %c : f32, f32
}

// -----
!i = tensor<16xi32>
!f = tensor<16xf32>
func.func @f(%a: !i, %b: !i, %x: !f) -> (!i, !i, !i, !i, !i, !f) {
  %seven = arith.constant dense<7> : !i
  %n = arith.andi %b, %seven : !i
  %r0 = math.absi %a : !i
  %r1 = math.ctlz %a : !i
  %r2 = math.cttz %a : !i
  %r3 = math.ctpop %a : !i
  %r4 = math.ipowi %a, %n : !i
  %r5 = math.fpowi %x, %n : !f, !i
  func.return %r0, %r1, %r2, %r3, %r4, %r5 : !i, !i, !i, !i, !i, !f
}

// -----
func.func @f(%x: tensor<64xf32>) -> (tensor<64xi1>, tensor<64xi1>) {
  %scale = arith.constant dense<0.02> : tensor<64xf32>
  %small = arith.mulf %x, %scale : tensor<64xf32>
  %narrow = arith.truncf %small : tensor<64xf32> to tensor<64xf8E4M3FN>
  %normal = math.isnormal %narrow : tensor<64xf8E4M3FN>
  %number = math.isfinite %narrow : tensor<64xf8E4M3FN>
  %subnormal = arith.xori %normal, %number : tensor<64xi1>
  func.return %normal, %subnormal : tensor<64xi1>, tensor<64xi1>
}
