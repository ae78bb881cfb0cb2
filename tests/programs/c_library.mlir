// printf and rand, and a tensor that keeps the values that its memref had.
// PRINTS: 2.50 1804289383
llvm.mlir.global internal constant @form("%.2f %d\0A\00")
llvm.func @printf(!llvm.ptr, ...) -> i32
func.func private @rand() -> i32

func.func @main() {
  %c0 = arith.constant 0 : index
  %first = arith.constant 2.5 : f64
  %second = arith.constant 7.0 : f64
  %m = memref.alloc() : memref<4xf64>
  linalg.fill ins(%first : f64) outs(%m : memref<4xf64>)
  %t = bufferization.to_tensor %m : memref<4xf64> to tensor<4xf64>
  memref.store %second, %m[%c0] : memref<4xf64>
  %x = tensor.extract %t[%c0] : tensor<4xf64>
  %drawn = call @rand() : () -> i32
  %form = llvm.mlir.addressof @form : !llvm.ptr
  %n = llvm.call @printf(%form, %x, %drawn) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, f64, i32) -> i32
  return
}
