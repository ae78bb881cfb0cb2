// The plain version.
func.func @kernel(%arg0: tensor<?xbf16>) -> (bf16) {
  %v1 = arith.constant 0 : index
  %v2 = tensor.dim %arg0, %v1 : tensor<?xbf16>
  %v3 = arith.constant 1500 : index
  %v4 = arith.subi %v2, %v3 : index
  %v5 = arith.constant 0 : index
  %v6 = arith.maxsi %v4, %v5 : index
  %v7 = arith.constant 0xFF800000 : f32
  %v8 = arith.constant 1 : index
  %v14 = scf.for %v9 = %v6 to %v2 step %v8 iter_args(%v10 = %v7) -> (f32) {
    %v11 = tensor.extract %arg0[%v9] : tensor<?xbf16>
    %v12 = arith.extf %v11 : bf16 to f32
    %v13 = arith.maximumf %v10, %v12 : f32
    scf.yield %v13 : f32
  }
  %v15 = arith.constant 0.0 : f32
  %v16 = arith.constant 1 : index
  %v24 = scf.for %v17 = %v6 to %v2 step %v16 iter_args(%v18 = %v15) -> (f32) {
    %v19 = tensor.extract %arg0[%v17] : tensor<?xbf16>
    %v20 = arith.extf %v19 : bf16 to f32
    %v21 = arith.subf %v20, %v14 : f32
    %v22 = math.exp %v21 : f32
    %v23 = arith.addf %v18, %v22 : f32
    scf.yield %v23 : f32
  }
  %v25 = math.log %v24 : f32
  %v26 = arith.addf %v25, %v14 : f32
  %v27 = arith.truncf %v26 : f32 to bf16
  return %v27 : bf16
}
