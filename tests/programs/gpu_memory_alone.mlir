// The host's gpu ops, in a module that launches nothing.
// PRINTS: ( 3, 3, 3 )
func.func @main() {
  %c0 = arith.constant 0 : index
  %value = arith.constant 1.5 : f64
  %host = memref.alloc() : memref<3xf64>
  %unranked = memref.cast %host : memref<3xf64> to memref<*xf64>
  gpu.host_register %unranked : memref<*xf64>
  %start = gpu.wait async
  %device, %allocated = gpu.alloc async [%start] () : memref<3xf64>
  %filled = gpu.memset async [%allocated] %device, %value : memref<3xf64>, f64
  %copied = gpu.memcpy async [%filled] %host, %device : memref<3xf64>, memref<3xf64>
  %freed = gpu.dealloc async [%copied] %device : memref<3xf64>
  gpu.wait [%freed]
  linalg.add ins(%host, %host : memref<3xf64>, memref<3xf64>) outs(%host : memref<3xf64>)
  %sums = vector.load %host[%c0] : memref<3xf64>, vector<3xf64>
  vector.print %sums : vector<3xf64>
  return
}
