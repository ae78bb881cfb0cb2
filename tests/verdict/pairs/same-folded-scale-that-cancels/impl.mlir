// One FMA with a folded scale. Where the spec cancels to 0, its errors all have one sign.
!t = tensor<5x130xf32>
func.func @kernel(%x: !t, %mean: !t) -> !t {
  %negated = arith.constant dense<-0.226> : !t
  %scale = arith.constant dense<4.42477876106194667> : !t
  %zero = arith.constant dense<0.0> : !t
  %is_missing = arith.cmpf ogt, %x, %zero : !t
  %filled = arith.select %is_missing, %mean, %x : tensor<5x130xi1>, !t
  %shift = arith.divf %mean, %negated : !t
  %y = math.fma %filled, %scale, %shift : !t
  return %y : !t
}
