// Tokens and values that the program sets itself. A task that waits for a failed one does not run.
// PRINTS: ( 0, 1, 1, 0 )
// PRINTS: 2.5
func.func @main() {
  %token = async.runtime.create : !async.token
  %while_pending = async.runtime.is_error %token : !async.token
  async.runtime.set_error %token : !async.token
  async.runtime.await %token : !async.token
  %once_failed = async.runtime.is_error %token : !async.token

  %value = async.runtime.create : !async.value<f32>
  %producer = async.execute {
    %number = arith.constant 2.5 : f32
    async.runtime.store %number, %value : !async.value<f32>
    async.runtime.set_available %value : !async.value<f32>
    async.yield
  }
  %spoiler = async.execute [%token] {
    %other = arith.constant 9.0 : f32
    async.runtime.store %other, %value : !async.value<f32>
    async.yield
  }
  %passed_on = async.runtime.is_error %spoiler : !async.token
  %value_failed = async.runtime.is_error %value : !async.value<f32>
  %errors = vector.from_elements %while_pending, %once_failed, %passed_on, %value_failed : vector<4xi1>
  vector.print %errors : vector<4xi1>
  %awaited = async.await %value : !async.value<f32>
  vector.print %awaited : f32
  return
}
