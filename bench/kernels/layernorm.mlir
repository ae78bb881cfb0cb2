!matrix = tensor<8192x8192xf32>
!vector = tensor<8192xf32>
func.func @layernorm(%x: !matrix, %gain: !vector, %bias: !vector) -> !matrix {
  %zero = arith.constant 0.0 : f32
  %count = arith.constant dense<8192.0> : !vector
  %epsilon = arith.constant dense<1.0e-5> : !vector
  %matrix = tensor.empty() : !matrix
  %vector = tensor.empty() : !vector
  %zeros = linalg.fill ins(%zero : f32) outs(%vector : !vector) -> !vector

  %sum = linalg.reduce { arith.addf } ins(%x : !matrix) outs(%zeros : !vector) dimensions = [1]
  %mean = arith.divf %sum, %count : !vector
  %means = linalg.broadcast ins(%mean : !vector) outs(%matrix : !matrix) dimensions = [1]
  %centered = arith.subf %x, %means : !matrix
  %squares = arith.mulf %centered, %centered : !matrix
  %spread = linalg.reduce { arith.addf } ins(%squares : !matrix) outs(%zeros : !vector) dimensions = [1]
  %variance = arith.divf %spread, %count : !vector
  %padded = arith.addf %variance, %epsilon : !vector
  %scale = math.rsqrt %padded : !vector

  %scales = linalg.broadcast ins(%scale : !vector) outs(%matrix : !matrix) dimensions = [1]
  %gains = linalg.broadcast ins(%gain : !vector) outs(%matrix : !matrix) dimensions = [0]
  %biases = linalg.broadcast ins(%bias : !vector) outs(%matrix : !matrix) dimensions = [0]
  %normal = arith.mulf %centered, %scales : !matrix
  %gained = arith.mulf %normal, %gains : !matrix
  %y = arith.addf %gained, %biases : !matrix
  return %y : !matrix
}
