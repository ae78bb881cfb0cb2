// vector.print of each kind of thing, and the runner's scalar printers.
// PRINTS: ( ( 1, 2 ), ( 3, 4 ) )
// PRINTS: ( 1, 0 )
// PRINTS: 0.5
// PRINTS: 255
// PRINTS: done
// PRINTS: 0.25
// PRINTS: 49.95
// PRINTS: [(1,2),  (1,2)]
func.func private @printF64(f64)
func.func private @printNewline()
func.func private @printMemrefC32(memref<*xcomplex<f32>>) attributes {llvm.emit_c_interface}

func.func @main() {
  %matrix = arith.constant dense<[[1, 2], [3, 4]]> : vector<2x2xi16>
  %flags = arith.constant dense<[true, false]> : vector<2xi1>
  %half = arith.constant 0.5 : bf16
  %index = arith.constant 255 : index
  %quarter = arith.constant 0.25 : f64
  vector.print %matrix : vector<2x2xi16>
  vector.print %flags : vector<2xi1>
  vector.print %half : bf16
  vector.print %index : index
  vector.print str "done\n"
  call @printF64(%quarter) : (f64) -> ()
  call @printNewline() : () -> ()

  // A sum that a GPU takes in another order.
  %step = arith.constant 1.0e-4 : f32
  %terms = tensor.generate {
  ^bb0(%i: index):
    %integer = arith.index_cast %i : index to i32
    %float = arith.sitofp %integer : i32 to f32
    %term = arith.mulf %float, %step : f32
    tensor.yield %term : f32
  } : tensor<1000xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%terms : tensor<1000xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  %value = tensor.extract %sum[] : tensor<f32>
  vector.print %value : f32

  %z = complex.constant [1.0 : f32, 2.0 : f32] : complex<f32>
  %pair = memref.alloc() : memref<2xcomplex<f32>>
  linalg.fill ins(%z : complex<f32>) outs(%pair : memref<2xcomplex<f32>>)
  %any = memref.cast %pair : memref<2xcomplex<f32>> to memref<*xcomplex<f32>>
  call @printMemrefC32(%any) : (memref<*xcomplex<f32>>) -> ()
  memref.dealloc %pair : memref<2xcomplex<f32>>
  return
}
