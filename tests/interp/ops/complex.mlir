// Each op of complex.
!c = complex<f32>
!t = tensor<16x!c>
func.func @f(%x: !t, %y: !t) -> (tensor<16x!c>, tensor<16x!c>, tensor<16x!c>, tensor<16x!c>, tensor<16x!c>, tensor<16x!c>, tensor<16x!c>, tensor<16x!c>, tensor<16x!c>) {
  %e = tensor.empty() : tensor<16x!c>
  %r0 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.add %a, %b : !c
    linalg.yield %r : !c
  }
  %r1 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.sub %a, %b : !c
    linalg.yield %r : !c
  }
  %r2 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.mul %a, %b : !c
    linalg.yield %r : !c
  }
  %r3 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.div %a, %b : !c
    linalg.yield %r : !c
  }
  %r4 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.neg %a : !c
    linalg.yield %r : !c
  }
  %r5 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.conj %a : !c
    linalg.yield %r : !c
  }
  %r6 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.sign %a : !c
    linalg.yield %r : !c
  }
  %r7 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %k = complex.constant [2.0 : f32, -0.5 : f32] : !c
    %r = complex.add %a, %k : !c
    linalg.yield %r : !c
  }
  %r8 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %p = complex.re %a : !c
    %q = complex.im %b : !c
    %r = complex.create %q, %p : !c
    linalg.yield %r : !c
  }
  func.return %r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8 : tensor<16x!c>, tensor<16x!c>, tensor<16x!c>, tensor<16x!c>, tensor<16x!c>, tensor<16x!c>, tensor<16x!c>, tensor<16x!c>, tensor<16x!c>
}

// -----
!c = complex<f32>
!t = tensor<16x!c>
func.func @f(%x: !t, %y: !t) -> (tensor<16x!c>, tensor<16x!c>, tensor<16x!c>, tensor<16x!c>) {
  %e = tensor.empty() : tensor<16x!c>
  %r0 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.exp %a : !c
    linalg.yield %r : !c
  }
  %r1 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.expm1 %a : !c
    linalg.yield %r : !c
  }
  %r2 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.log %a : !c
    linalg.yield %r : !c
  }
  %r3 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.log1p %a : !c
    linalg.yield %r : !c
  }
  func.return %r0, %r1, %r2, %r3 : tensor<16x!c>, tensor<16x!c>, tensor<16x!c>, tensor<16x!c>
}

// -----
!c = complex<f32>
!t = tensor<16x!c>
func.func @f(%x: !t, %y: !t) -> (tensor<16x!c>, tensor<16x!c>) {
  %e = tensor.empty() : tensor<16x!c>
  %r0 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.sqrt %a : !c
    linalg.yield %r : !c
  }
  %r1 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.rsqrt %a : !c
    linalg.yield %r : !c
  }
  func.return %r0, %r1 : tensor<16x!c>, tensor<16x!c>
}

// -----
!c = complex<f32>
!t = tensor<16x!c>
func.func @f(%x: !t, %y: !t) -> (tensor<16x!c>, tensor<16x!c>) {
  %e = tensor.empty() : tensor<16x!c>
  %r0 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.sin %a : !c
    linalg.yield %r : !c
  }
  %r1 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.cos %a : !c
    linalg.yield %r : !c
  }
  func.return %r0, %r1 : tensor<16x!c>, tensor<16x!c>
}

// -----
!c = complex<f32>
!t = tensor<16x!c>
func.func @f(%x: !t, %y: !t) -> (tensor<16x!c>, tensor<16x!c>) {
  %e = tensor.empty() : tensor<16x!c>
  %r0 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.tan %a : !c
    linalg.yield %r : !c
  }
  %r1 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.tanh %a : !c
    linalg.yield %r : !c
  }
  func.return %r0, %r1 : tensor<16x!c>, tensor<16x!c>
}

// -----
!c = complex<f32>
!t = tensor<16x!c>
func.func @f(%x: !t, %y: !t) -> (tensor<16x!c>) {
  %e = tensor.empty() : tensor<16x!c>
  %r0 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.pow %a, %b : !c
    linalg.yield %r : !c
  }
  func.return %r0 : tensor<16x!c>
}

// -----
!c = complex<f32>
!t = tensor<16x!c>
func.func @f(%x: !t, %y: !t) -> (tensor<16x!c>) {
  %e = tensor.empty() : tensor<16x!c>
  %r0 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %r = complex.atan2 %a, %b : !c
    linalg.yield %r : !c
  }
  func.return %r0 : tensor<16x!c>
}

// -----
!c = complex<f32>
!t = tensor<16x!c>
func.func @f(%x: !t, %y: !t) -> (tensor<16x!c>) {
  %e = tensor.empty() : tensor<16x!c>
  %r0 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16x!c>) (%a: !c, %b: !c, %o: !c) {
    %n = arith.constant 3 : i32
    %r = complex.powi %a, %n : !c, i32
    linalg.yield %r : !c
  }
  func.return %r0 : tensor<16x!c>
}

// -----
!c = complex<f32>
!t = tensor<16x!c>
func.func @f(%x: !t, %y: !t) -> (tensor<16xf32>, tensor<16xf32>) {
  %e = tensor.empty() : tensor<16xf32>
  %r0 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16xf32>) (%a: !c, %b: !c, %o: f32) {
    %r = complex.abs %a : !c
    linalg.yield %r : f32
  }
  %r1 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16xf32>) (%a: !c, %b: !c, %o: f32) {
    %r = complex.angle %a : !c
    linalg.yield %r : f32
  }
  func.return %r0, %r1 : tensor<16xf32>, tensor<16xf32>
}

// -----
!c = complex<f32>
!t = tensor<16x!c>
func.func @f(%x: !t, %y: !t) -> (tensor<16xi1>, tensor<16xi1>) {
  %e = tensor.empty() : tensor<16xi1>
  %r0 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16xi1>) (%a: !c, %b: !c, %o: i1) {
    %r = complex.eq %a, %b : !c
    linalg.yield %r : i1
  }
  %r1 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16xi1>) (%a: !c, %b: !c, %o: i1) {
    %r = complex.neq %a, %b : !c
    linalg.yield %r : i1
  }
  func.return %r0, %r1 : tensor<16xi1>, tensor<16xi1>
}

// -----
!c = complex<f32>
!t = tensor<16x!c>
func.func @f(%x: !t, %y: !t) -> (tensor<16xi64>) {
  %e = tensor.empty() : tensor<16xi64>
  %r0 = linalg.map ins(%x, %y : !t, !t) outs(%e : tensor<16xi64>) (%a: !c, %b: !c, %o: i64) {
    %r = complex.bitcast %a : !c to i64
    linalg.yield %r : i64
  }
  func.return %r0 : tensor<16xi64>
}
