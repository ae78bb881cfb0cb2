// A scope gives its stack back each round, and a check sees each lane of a scalable vector.
// PRINTS: 199990000
// PRINTS: ( ( 0, 1, 2, 3 ), ( 0, 1, 2, 3 ) )
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rounds = arith.constant 20000 : index
  %total = scf.for %i = %c0 to %rounds step %c1 iter_args(%sum = %c0) -> index {
    %same = memref.alloca_scope -> index {
      %scratch = memref.alloca() : memref<1024xindex>
      memref.store %i, %scratch[%c1] : memref<1024xindex>
      %loaded = memref.load %scratch[%c1] : memref<1024xindex>
      memref.alloca_scope.return %loaded : index
    }
    %next = arith.addi %sum, %same : index
    scf.yield %next : index
  }
  vector.print %total : index

  %lanes = vector.step : vector<[2]xindex>
  %rows = vector.broadcast %lanes : vector<[2]xindex> to vector<2x[2]xindex>
  vector.print %rows : vector<2x[2]xindex>
  return
}
