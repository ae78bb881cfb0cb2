// RUN: mlir-opt %s --flatten-memref
func.func @fuzzed() -> memref<2x1x1x1xindex> {
  %alloc = memref.alloc() {alignment = 64 : i64} : memref<2x1x1x1xindex>
  return %alloc : memref<2x1x1x1xindex>
}
