// RUN: mlir-opt %s --flatten-memref
func.func @fuzzed(%arg0: index) -> memref<?x130xi16> {
  %alloc = memref.alloc(%arg0) {alignment = 64 : i64} : memref<?x130xi16>
  return %alloc : memref<?x130xi16>
}
