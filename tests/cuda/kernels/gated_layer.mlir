// A Llama block's last three layers for one token. The first two share a kernel with the gate.
!x = tensor<64xbf16>
!wide = tensor<96xf32>
!narrow = tensor<96xbf16>
!up = tensor<96x64xbf16>
!down = tensor<64x96xbf16>
func.func @layer(%x: !x, %gate: !up, %up: !up, %down: !down) -> tensor<64xf32> {
  %zeros = arith.constant dense<0.0> : !wide
  %sums = arith.constant dense<0.0> : tensor<64xf32>
  %gates = linalg.matvec ins(%gate, %x : !up, !x) outs(%zeros : !wide) -> !wide
  %ups = linalg.matvec ins(%up, %x : !up, !x) outs(%zeros : !wide) -> !wide
  %open = math.tanh %gates : !wide
  %gated = arith.mulf %open, %ups : !wide
  %hidden = arith.truncf %gated : !wide to !narrow
  %y = linalg.matvec ins(%down, %hidden : !down, !narrow) outs(%sums : tensor<64xf32>) -> tensor<64xf32>
  return %y : tensor<64xf32>
}
