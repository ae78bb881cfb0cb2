!t = tensor<5x130xf32>
func.func @kernel(%x: !t, %mean: !t) -> !t {
  %deviation = arith.constant dense<0.226> : !t
  %zero = arith.constant dense<0.0> : !t
  %is_missing = arith.cmpf ogt, %x, %zero : !t
  %filled = arith.select %is_missing, %mean, %x : tensor<5x130xi1>, !t
  %centred = arith.subf %filled, %mean : !t
  %y = arith.divf %centred, %deviation : !t
  return %y : !t
}
