// A failed assertion ends its task, and those that wait for it, but not the program.
// PRINTS: Current thread id
// PRINTS: ( 0, 1, 1, 1, 1, 0, 1 )
// PRINTS: rank 1
// PRINTS: steps 1
func.func private @mlirAsyncRuntimePrintCurrentThreadId()

async.func @checked(%ok: i1) -> !async.token {
  cf.assert %ok, "in a function"
  return
}

func.func @main() {
  %false = arith.constant false
  %true = arith.constant true
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %steps = memref.alloc() : memref<index>
  %fine = async.execute {
    func.call @mlirAsyncRuntimePrintCurrentThreadId() : () -> ()
    async.yield
  }
  %failed, %value = async.execute -> !async.value<index> {
    memref.store %c1, %steps[] : memref<index>
    cf.assert %false, "in a task"
    memref.store %c2, %steps[] : memref<index>
    async.yield %c2 : index
  }
  %after = async.execute [%fine, %failed] {
    memref.store %c2, %steps[] : memref<index>
    async.yield
  }
  %waiting = async.execute {
    %x = async.await %value : !async.value<index>
    memref.store %x, %steps[] : memref<index>
    async.yield
  }
  %passes = async.call @checked(%true) : (i1) -> !async.token
  %fails = async.call @checked(%false) : (i1) -> !async.token
  %group = async.create_group %c2 : !async.group
  %first = async.add_to_group %fine, %group : !async.token
  %second = async.add_to_group %fails, %group : !async.token
  async.runtime.await %group : !async.group
  async.runtime.await %after : !async.token
  async.runtime.await %waiting : !async.token
  async.runtime.await %passes : !async.token
  %0 = async.runtime.is_error %fine : !async.token
  %1 = async.runtime.is_error %failed : !async.token
  %2 = async.runtime.is_error %value : !async.value<index>
  %3 = async.runtime.is_error %after : !async.token
  %4 = async.runtime.is_error %waiting : !async.token
  %5 = async.runtime.is_error %passes : !async.token
  %6 = async.runtime.is_error %group : !async.group
  %errors = vector.from_elements %0, %1, %2, %3, %4, %5, %6 : vector<7xi1>
  vector.print %errors : vector<7xi1>
  vector.print str "rank "
  vector.print %second : index
  vector.print str "steps "
  %count = memref.load %steps[] : memref<index>
  vector.print %count : index
  return
}
