// Tasks that carry GPU tokens, registered host memory, and a copy with no token.
// PRINTS: [3,  3,  3,  3]
func.func private @printMemrefF32(memref<*xf32>)

func.func @main() {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %three = arith.constant 3.0 : f32
  %host = memref.alloc() : memref<4xf32>
  %any = memref.cast %host : memref<4xf32> to memref<*xf32>
  gpu.host_register %any : memref<*xf32>
  %done, %results:2 = async.execute -> (!async.value<memref<4xf32>>, !async.value<!gpu.async.token>) {
    %start = gpu.wait async
    %device, %allocated = gpu.alloc async [%start] () : memref<4xf32>
    async.yield %device, %allocated : memref<4xf32>, !gpu.async.token
  }
  %device = async.await %results#0 : !async.value<memref<4xf32>>
  %allocated = async.await %results#1 : !async.value<!gpu.async.token>
  gpu.wait [%allocated]
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    memref.store %three, %device[%tx] : memref<4xf32>
    gpu.terminator
  }
  gpu.memcpy %host, %device : memref<4xf32>, memref<4xf32>
  call @printMemrefF32(%any) : (memref<*xf32>) -> ()
  gpu.dealloc %device : memref<4xf32>
  return
}
