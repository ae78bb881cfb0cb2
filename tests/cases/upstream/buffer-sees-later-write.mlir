func.func @f(%x: i32, %y: i32) -> (i32, tensor<4xi32>) {
  %c0 = arith.constant 0 : index
  %filled = tensor.splat %x : tensor<4xi32>
  %buffer = bufferization.to_buffer %filled read_only : tensor<4xi32> to memref<4xi32>
  %changed = tensor.insert %y into %filled[%c0] : tensor<4xi32>
  %first = memref.load %buffer[%c0] : memref<4xi32>
  return %first, %changed : i32, tensor<4xi32>
}
