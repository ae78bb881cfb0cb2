// The block that takes the last ticket adds up the parts that the others have written.
func.func @last_block(%x: memref<9x32xi32>) -> memref<32xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c9 = arith.constant 9 : index
  %c32 = arith.constant 32 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %eight = arith.constant 8 : i32
  %parts = memref.alloc() : memref<9x32xi32>
  %sums = memref.alloc() : memref<32xi32>
  %tickets = gpu.alloc () : memref<1xi32>
  gpu.memset %tickets, %zero : memref<1xi32>, i32 // WITHOUT: uninitialized
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c9, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1)
             workgroup(%ticket: memref<1xi32, #gpu.address_space<workgroup>>) {
    %v = memref.load %x[%b, %t] : memref<9x32xi32>
    memref.store %v, %parts[%b, %t] : memref<9x32xi32> // WITHOUT: uninitialized
    gpu.barrier // WITHOUT: race
    %first = arith.cmpi eq, %t, %c0 : index
    scf.if %first {
      %taken = memref.atomic_rmw addi %one, %tickets[%c0] : (i32, memref<1xi32>) -> i32
      memref.store %taken, %ticket[%c0] : memref<1xi32, #gpu.address_space<workgroup>>
    }
    gpu.barrier // WITHOUT: race
    %taken = memref.load %ticket[%c0] : memref<1xi32, #gpu.address_space<workgroup>>
    %last = arith.cmpi eq, %taken, %eight : i32 // WITH %eight => %one: race
    scf.if %last {
      %sum = scf.for %i = %c0 to %c9 step %c1 iter_args(%s = %zero) -> i32 {
        %part = memref.load %parts[%i, %t] : memref<9x32xi32>
        %next = arith.addi %s, %part : i32
        scf.yield %next : i32
      }
      memref.store %sum, %sums[%t] : memref<32xi32>
    }
    gpu.terminator
  }
  return %sums : memref<32xi32>
}
