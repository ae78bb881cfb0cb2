// A running sum that each block takes from the one before, spinning until it is there.
func.func @chain(%x: memref<41xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c40 = arith.constant 40 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %ready = memref.alloc() : memref<41xi32>
  linalg.fill ins(%zero : i32) outs(%ready : memref<41xi32>)
  memref.store %one, %ready[%c0] : memref<41xi32> // WITHOUT: deadlock
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c40, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %next = arith.addi %b, %c1 : index
    scf.while : () -> () {
      %flag = memref.atomic_rmw ori %zero, %ready[%b] : (i32, memref<41xi32>) -> i32 // WITH %b => %c0: race
      %waits = arith.cmpi eq, %flag, %zero : i32
      scf.condition(%waits)
    } do {
      scf.yield
    }
    %first = memref.load %x[%c0] : memref<41xi32>
    %before = memref.load %x[%b] : memref<41xi32>
    %sum = arith.addi %before, %first : i32
    memref.store %sum, %x[%next] : memref<41xi32>
    %old = memref.atomic_rmw assign %one, %ready[%next] : (i32, memref<41xi32>) -> i32 // WITHOUT: deadlock
    gpu.terminator
  }
  return
}
