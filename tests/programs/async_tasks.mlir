// Tasks in a loop, a group, values, and an async.func.
// PRINTS: [0,  1,  4,  9]
// PRINTS: 7
func.func private @printMemrefI32(memref<*xi32>)

async.func @later(%x: i32) -> !async.value<i32> {
  return %x : i32
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %squares = memref.alloc() : memref<4xi32>
  %group = async.create_group %c4 : !async.group
  %first = async.execute { async.yield }
  %last = scf.for %i = %c0 to %c4 step %c1 iter_args(%before = %first) -> !async.token {
    %token = async.execute [%before] {
      %n = arith.index_cast %i : index to i32
      %square = arith.muli %n, %n : i32
      memref.store %square, %squares[%i] : memref<4xi32>
      async.yield
    }
    %rank = async.add_to_group %token, %group : !async.token
    scf.yield %token : !async.token
  }
  async.await_all %group
  %any = memref.cast %squares : memref<4xi32> to memref<*xi32>
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()

  %three = arith.constant 3 : i32
  %promised = async.call @later(%three) : (i32) -> !async.value<i32>
  %done, %sum = async.execute [%last] (%promised as %x: !async.value<i32>) -> !async.value<i32> {
    %four = arith.constant 4 : i32
    %y = arith.addi %x, %four : i32
    async.yield %y : i32
  }
  %seven = async.await %sum : !async.value<i32>
  vector.print %seven : i32
  return
}
