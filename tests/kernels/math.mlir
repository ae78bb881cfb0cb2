// Every function of the math dialect, in each float type.
// CHECK: --entry of_f16 => elementwise
// CHECK: --entry of_bf16 => elementwise
// CHECK: --entry of_f32 => elementwise
// CHECK: --entry of_f64 => elementwise
// CHECK: --entry of_integers => elementwise
// CHECK: --entry of_complex => elementwise
#column = affine_map<(i, j) -> (j)>
#each = affine_map<(i, j) -> (i, j)>
func.func @of_f16(%x: tensor<9xf16>, %y: tensor<9xf16>) -> tensor<35x9xf16> {
  %empty = tensor.empty() : tensor<35x9xf16>
  %all = linalg.generic {indexing_maps = [#column, #column, #each], iterator_types = ["parallel", "parallel"]}
      ins(%x, %y : tensor<9xf16>, tensor<9xf16>) outs(%empty : tensor<35x9xf16>) {
  ^bb0(%a: f16, %b: f16, %unused: f16):
    %row = linalg.index 0 : index
    %value = scf.index_switch %row -> f16
    case 0 { %r = math.absf %a : f16 scf.yield %r : f16 }
    case 1 { %r = math.acos %a : f16 scf.yield %r : f16 }
    case 2 { %r = math.acosh %a : f16 scf.yield %r : f16 }
    case 3 { %r = math.asin %a : f16 scf.yield %r : f16 }
    case 4 { %r = math.asinh %a : f16 scf.yield %r : f16 }
    case 5 { %r = math.atan %a : f16 scf.yield %r : f16 }
    case 6 { %r = math.atanh %a : f16 scf.yield %r : f16 }
    case 7 { %r = math.cbrt %a : f16 scf.yield %r : f16 }
    case 8 { %r = math.ceil %a : f16 scf.yield %r : f16 }
    case 9 { %r = math.cos %a : f16 scf.yield %r : f16 }
    case 10 { %r = math.cosh %a : f16 scf.yield %r : f16 }
    case 11 { %r = math.erf %a : f16 scf.yield %r : f16 }
    case 12 { %r = math.erfc %a : f16 scf.yield %r : f16 }
    case 13 { %r = math.exp %a : f16 scf.yield %r : f16 }
    case 14 { %r = math.exp2 %a : f16 scf.yield %r : f16 }
    case 15 { %r = math.expm1 %a : f16 scf.yield %r : f16 }
    case 16 { %r = math.floor %a : f16 scf.yield %r : f16 }
    case 17 { %r = math.log %a : f16 scf.yield %r : f16 }
    case 18 { %r = math.log10 %a : f16 scf.yield %r : f16 }
    case 19 { %r = math.log1p %a : f16 scf.yield %r : f16 }
    case 20 { %r = math.log2 %a : f16 scf.yield %r : f16 }
    case 21 { %r = math.round %a : f16 scf.yield %r : f16 }
    case 22 { %r = math.roundeven %a : f16 scf.yield %r : f16 }
    case 23 { %r = math.rsqrt %a : f16 scf.yield %r : f16 }
    case 24 { %r = math.sin %a : f16 scf.yield %r : f16 }
    case 25 { %r = math.sinh %a : f16 scf.yield %r : f16 }
    case 26 { %r = math.sqrt %a : f16 scf.yield %r : f16 }
    case 27 { %r = math.tan %a : f16 scf.yield %r : f16 }
    case 28 { %r = math.tanh %a : f16 scf.yield %r : f16 }
    case 29 { %r = math.trunc %a : f16 scf.yield %r : f16 }
    case 30 { %r = math.powf %a, %b : f16 scf.yield %r : f16 }
    case 31 { %r = math.atan2 %a, %b : f16 scf.yield %r : f16 }
    case 32 { %r = math.copysign %a, %b : f16 scf.yield %r : f16 }
    case 33 { %r = math.fma %a, %b, %a : f16 scf.yield %r : f16 }
    default { %r = arith.remf %a, %b : f16 scf.yield %r : f16 }
    linalg.yield %value : f16
  } -> tensor<35x9xf16>
  return %all : tensor<35x9xf16>
}
func.func @of_bf16(%x: tensor<9xbf16>, %y: tensor<9xbf16>) -> tensor<35x9xbf16> {
  %empty = tensor.empty() : tensor<35x9xbf16>
  %all = linalg.generic {indexing_maps = [#column, #column, #each], iterator_types = ["parallel", "parallel"]}
      ins(%x, %y : tensor<9xbf16>, tensor<9xbf16>) outs(%empty : tensor<35x9xbf16>) {
  ^bb0(%a: bf16, %b: bf16, %unused: bf16):
    %row = linalg.index 0 : index
    %value = scf.index_switch %row -> bf16
    case 0 { %r = math.absf %a : bf16 scf.yield %r : bf16 }
    case 1 { %r = math.acos %a : bf16 scf.yield %r : bf16 }
    case 2 { %r = math.acosh %a : bf16 scf.yield %r : bf16 }
    case 3 { %r = math.asin %a : bf16 scf.yield %r : bf16 }
    case 4 { %r = math.asinh %a : bf16 scf.yield %r : bf16 }
    case 5 { %r = math.atan %a : bf16 scf.yield %r : bf16 }
    case 6 { %r = math.atanh %a : bf16 scf.yield %r : bf16 }
    case 7 { %r = math.cbrt %a : bf16 scf.yield %r : bf16 }
    case 8 { %r = math.ceil %a : bf16 scf.yield %r : bf16 }
    case 9 { %r = math.cos %a : bf16 scf.yield %r : bf16 }
    case 10 { %r = math.cosh %a : bf16 scf.yield %r : bf16 }
    case 11 { %r = math.erf %a : bf16 scf.yield %r : bf16 }
    case 12 { %r = math.erfc %a : bf16 scf.yield %r : bf16 }
    case 13 { %r = math.exp %a : bf16 scf.yield %r : bf16 }
    case 14 { %r = math.exp2 %a : bf16 scf.yield %r : bf16 }
    case 15 { %r = math.expm1 %a : bf16 scf.yield %r : bf16 }
    case 16 { %r = math.floor %a : bf16 scf.yield %r : bf16 }
    case 17 { %r = math.log %a : bf16 scf.yield %r : bf16 }
    case 18 { %r = math.log10 %a : bf16 scf.yield %r : bf16 }
    case 19 { %r = math.log1p %a : bf16 scf.yield %r : bf16 }
    case 20 { %r = math.log2 %a : bf16 scf.yield %r : bf16 }
    case 21 { %r = math.round %a : bf16 scf.yield %r : bf16 }
    case 22 { %r = math.roundeven %a : bf16 scf.yield %r : bf16 }
    case 23 { %r = math.rsqrt %a : bf16 scf.yield %r : bf16 }
    case 24 { %r = math.sin %a : bf16 scf.yield %r : bf16 }
    case 25 { %r = math.sinh %a : bf16 scf.yield %r : bf16 }
    case 26 { %r = math.sqrt %a : bf16 scf.yield %r : bf16 }
    case 27 { %r = math.tan %a : bf16 scf.yield %r : bf16 }
    case 28 { %r = math.tanh %a : bf16 scf.yield %r : bf16 }
    case 29 { %r = math.trunc %a : bf16 scf.yield %r : bf16 }
    case 30 { %r = math.powf %a, %b : bf16 scf.yield %r : bf16 }
    case 31 { %r = math.atan2 %a, %b : bf16 scf.yield %r : bf16 }
    case 32 { %r = math.copysign %a, %b : bf16 scf.yield %r : bf16 }
    case 33 { %r = math.fma %a, %b, %a : bf16 scf.yield %r : bf16 }
    default { %r = arith.remf %a, %b : bf16 scf.yield %r : bf16 }
    linalg.yield %value : bf16
  } -> tensor<35x9xbf16>
  return %all : tensor<35x9xbf16>
}
func.func @of_f32(%x: tensor<9xf32>, %y: tensor<9xf32>) -> tensor<35x9xf32> {
  %empty = tensor.empty() : tensor<35x9xf32>
  %all = linalg.generic {indexing_maps = [#column, #column, #each], iterator_types = ["parallel", "parallel"]}
      ins(%x, %y : tensor<9xf32>, tensor<9xf32>) outs(%empty : tensor<35x9xf32>) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %row = linalg.index 0 : index
    %value = scf.index_switch %row -> f32
    case 0 { %r = math.absf %a : f32 scf.yield %r : f32 }
    case 1 { %r = math.acos %a : f32 scf.yield %r : f32 }
    case 2 { %r = math.acosh %a : f32 scf.yield %r : f32 }
    case 3 { %r = math.asin %a : f32 scf.yield %r : f32 }
    case 4 { %r = math.asinh %a : f32 scf.yield %r : f32 }
    case 5 { %r = math.atan %a : f32 scf.yield %r : f32 }
    case 6 { %r = math.atanh %a : f32 scf.yield %r : f32 }
    case 7 { %r = math.cbrt %a : f32 scf.yield %r : f32 }
    case 8 { %r = math.ceil %a : f32 scf.yield %r : f32 }
    case 9 { %r = math.cos %a : f32 scf.yield %r : f32 }
    case 10 { %r = math.cosh %a : f32 scf.yield %r : f32 }
    case 11 { %r = math.erf %a : f32 scf.yield %r : f32 }
    case 12 { %r = math.erfc %a : f32 scf.yield %r : f32 }
    case 13 { %r = math.exp %a : f32 scf.yield %r : f32 }
    case 14 { %r = math.exp2 %a : f32 scf.yield %r : f32 }
    case 15 { %r = math.expm1 %a : f32 scf.yield %r : f32 }
    case 16 { %r = math.floor %a : f32 scf.yield %r : f32 }
    case 17 { %r = math.log %a : f32 scf.yield %r : f32 }
    case 18 { %r = math.log10 %a : f32 scf.yield %r : f32 }
    case 19 { %r = math.log1p %a : f32 scf.yield %r : f32 }
    case 20 { %r = math.log2 %a : f32 scf.yield %r : f32 }
    case 21 { %r = math.round %a : f32 scf.yield %r : f32 }
    case 22 { %r = math.roundeven %a : f32 scf.yield %r : f32 }
    case 23 { %r = math.rsqrt %a : f32 scf.yield %r : f32 }
    case 24 { %r = math.sin %a : f32 scf.yield %r : f32 }
    case 25 { %r = math.sinh %a : f32 scf.yield %r : f32 }
    case 26 { %r = math.sqrt %a : f32 scf.yield %r : f32 }
    case 27 { %r = math.tan %a : f32 scf.yield %r : f32 }
    case 28 { %r = math.tanh %a : f32 scf.yield %r : f32 }
    case 29 { %r = math.trunc %a : f32 scf.yield %r : f32 }
    case 30 { %r = math.powf %a, %b : f32 scf.yield %r : f32 }
    case 31 { %r = math.atan2 %a, %b : f32 scf.yield %r : f32 }
    case 32 { %r = math.copysign %a, %b : f32 scf.yield %r : f32 }
    case 33 { %r = math.fma %a, %b, %a : f32 scf.yield %r : f32 }
    default { %r = arith.remf %a, %b : f32 scf.yield %r : f32 }
    linalg.yield %value : f32
  } -> tensor<35x9xf32>
  return %all : tensor<35x9xf32>
}
func.func @of_f64(%x: tensor<9xf64>, %y: tensor<9xf64>) -> tensor<35x9xf64> {
  %empty = tensor.empty() : tensor<35x9xf64>
  %all = linalg.generic {indexing_maps = [#column, #column, #each], iterator_types = ["parallel", "parallel"]}
      ins(%x, %y : tensor<9xf64>, tensor<9xf64>) outs(%empty : tensor<35x9xf64>) {
  ^bb0(%a: f64, %b: f64, %unused: f64):
    %row = linalg.index 0 : index
    %value = scf.index_switch %row -> f64
    case 0 { %r = math.absf %a : f64 scf.yield %r : f64 }
    case 1 { %r = math.acos %a : f64 scf.yield %r : f64 }
    case 2 { %r = math.acosh %a : f64 scf.yield %r : f64 }
    case 3 { %r = math.asin %a : f64 scf.yield %r : f64 }
    case 4 { %r = math.asinh %a : f64 scf.yield %r : f64 }
    case 5 { %r = math.atan %a : f64 scf.yield %r : f64 }
    case 6 { %r = math.atanh %a : f64 scf.yield %r : f64 }
    case 7 { %r = math.cbrt %a : f64 scf.yield %r : f64 }
    case 8 { %r = math.ceil %a : f64 scf.yield %r : f64 }
    case 9 { %r = math.cos %a : f64 scf.yield %r : f64 }
    case 10 { %r = math.cosh %a : f64 scf.yield %r : f64 }
    case 11 { %r = math.erf %a : f64 scf.yield %r : f64 }
    case 12 { %r = math.erfc %a : f64 scf.yield %r : f64 }
    case 13 { %r = math.exp %a : f64 scf.yield %r : f64 }
    case 14 { %r = math.exp2 %a : f64 scf.yield %r : f64 }
    case 15 { %r = math.expm1 %a : f64 scf.yield %r : f64 }
    case 16 { %r = math.floor %a : f64 scf.yield %r : f64 }
    case 17 { %r = math.log %a : f64 scf.yield %r : f64 }
    case 18 { %r = math.log10 %a : f64 scf.yield %r : f64 }
    case 19 { %r = math.log1p %a : f64 scf.yield %r : f64 }
    case 20 { %r = math.log2 %a : f64 scf.yield %r : f64 }
    case 21 { %r = math.round %a : f64 scf.yield %r : f64 }
    case 22 { %r = math.roundeven %a : f64 scf.yield %r : f64 }
    case 23 { %r = math.rsqrt %a : f64 scf.yield %r : f64 }
    case 24 { %r = math.sin %a : f64 scf.yield %r : f64 }
    case 25 { %r = math.sinh %a : f64 scf.yield %r : f64 }
    case 26 { %r = math.sqrt %a : f64 scf.yield %r : f64 }
    case 27 { %r = math.tan %a : f64 scf.yield %r : f64 }
    case 28 { %r = math.tanh %a : f64 scf.yield %r : f64 }
    case 29 { %r = math.trunc %a : f64 scf.yield %r : f64 }
    case 30 { %r = math.powf %a, %b : f64 scf.yield %r : f64 }
    case 31 { %r = math.atan2 %a, %b : f64 scf.yield %r : f64 }
    case 32 { %r = math.copysign %a, %b : f64 scf.yield %r : f64 }
    case 33 { %r = math.fma %a, %b, %a : f64 scf.yield %r : f64 }
    default { %r = arith.remf %a, %b : f64 scf.yield %r : f64 }
    linalg.yield %value : f64
  } -> tensor<35x9xf64>
  return %all : tensor<35x9xf64>
}
func.func @of_integers(%x: tensor<9xi32>, %y: tensor<9xi32>) -> tensor<9x9xi32> {
  %empty = tensor.empty() : tensor<9x9xi32>
  %all = linalg.generic {indexing_maps = [#column, #column, #each], iterator_types = ["parallel", "parallel"]}
      ins(%x, %y : tensor<9xi32>, tensor<9xi32>) outs(%empty : tensor<9x9xi32>) {
  ^bb0(%a: i32, %b: i32, %unused: i32):
    %row = linalg.index 0 : index
    %value = scf.index_switch %row -> i32
    case 0 { %r = math.absi %a : i32 scf.yield %r : i32 }
    case 1 { %r = math.ctlz %a : i32 scf.yield %r : i32 }
    case 2 { %r = math.cttz %a : i32 scf.yield %r : i32 }
    case 3 { %r = math.ctpop %a : i32 scf.yield %r : i32 }
    case 4 { %r = math.ipowi %a, %b : i32 scf.yield %r : i32 }
    case 5 { %r = arith.ceildivsi %a, %b : i32 scf.yield %r : i32 }
    case 6 { %r = arith.floordivsi %a, %b : i32 scf.yield %r : i32 }
    case 7 { %r = arith.ceildivui %a, %b : i32 scf.yield %r : i32 }
    default { %r = arith.remsi %a, %b : i32 scf.yield %r : i32 }
    linalg.yield %value : i32
  } -> tensor<9x9xi32>
  return %all : tensor<9x9xi32>
}
func.func @of_complex(%x: tensor<9xcomplex<f32>>, %y: tensor<9xcomplex<f32>>) -> tensor<7x9xcomplex<f32>> {
  %empty = tensor.empty() : tensor<7x9xcomplex<f32>>
  %all = linalg.generic {indexing_maps = [#column, #column, #each], iterator_types = ["parallel", "parallel"]}
      ins(%x, %y : tensor<9xcomplex<f32>>, tensor<9xcomplex<f32>>) outs(%empty : tensor<7x9xcomplex<f32>>) {
  ^bb0(%a: complex<f32>, %b: complex<f32>, %unused: complex<f32>):
    %row = linalg.index 0 : index
    %value = scf.index_switch %row -> complex<f32>
    case 0 { %r = complex.div %a, %b : complex<f32> scf.yield %r : complex<f32> }
    case 1 { %r = complex.exp %a : complex<f32> scf.yield %r : complex<f32> }
    case 2 { %r = complex.log %a : complex<f32> scf.yield %r : complex<f32> }
    case 3 { %r = complex.sqrt %a : complex<f32> scf.yield %r : complex<f32> }
    case 4 { %r = complex.tanh %a : complex<f32> scf.yield %r : complex<f32> }
    case 5 { %r = complex.sin %a : complex<f32> scf.yield %r : complex<f32> }
    default { %r = complex.sign %a : complex<f32> scf.yield %r : complex<f32> }
    linalg.yield %value : complex<f32>
  } -> tensor<7x9xcomplex<f32>>
  return %all : tensor<7x9xcomplex<f32>>
}
