// Each block writes a value and takes a ticket; the last one adds all values.
func.func @last_block_sums(%x: memref<64xi32>) -> memref<1xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %last = arith.constant 63 : i32
  %parts = memref.alloc() : memref<64xi32>
  %tickets = memref.alloc() : memref<1xi32>
  %sum = memref.alloc() : memref<1xi32>
  linalg.fill ins(%zero : i32) outs(%tickets : memref<1xi32>)
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c64, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %mine = memref.load %x[%b] : memref<64xi32>
    memref.store %mine, %parts[%b] : memref<64xi32>
    %ticket = memref.atomic_rmw addi %one, %tickets[%c0] : (i32, memref<1xi32>) -> i32
    %is_last = arith.cmpi eq, %ticket, %last : i32
    scf.if %is_last {
      %total = scf.for %i = %c0 to %c64 step %c1 iter_args(%so_far = %zero) -> i32 {
        %part = memref.load %parts[%i] : memref<64xi32>
        %next = arith.addi %so_far, %part : i32
        scf.yield %next : i32
      }
      memref.store %total, %sum[%c0] : memref<1xi32>
    }
    gpu.terminator
  }
  return %sum : memref<1xi32>
}
