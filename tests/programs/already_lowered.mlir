// PRINTS: 0
// PRINTS: 1
// PRINTS: 4
// PRINTS: 3
llvm.func @printI64(i64)
llvm.func @printNewline()
llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)

llvm.func @square(%x: i64) -> i64 {
  %y = llvm.mul %x, %x : i64
  llvm.return %y : i64
}

llvm.func @main() -> i32 {
  %zero = llvm.mlir.constant(0 : i64) : i64
  %one = llvm.mlir.constant(1 : i64) : i64
  %three = llvm.mlir.constant(3 : i64) : i64
  %eight = llvm.mlir.constant(8 : i64) : i64
  %cell = llvm.call @malloc(%eight) : (i64) -> !llvm.ptr
  llvm.br ^loop(%zero : i64)
^loop(%i: i64):
  %square = llvm.call @square(%i) : (i64) -> i64
  llvm.store %square, %cell : i64, !llvm.ptr
  %stored = llvm.load %cell : !llvm.ptr -> i64
  llvm.call @printI64(%stored) : (i64) -> ()
  llvm.call @printNewline() : () -> ()
  %next = llvm.add %i, %one : i64
  %more = llvm.icmp "slt" %next, %three : i64
  llvm.cond_br %more, ^loop(%next : i64), ^done
^done:
  llvm.call @free(%cell) : (!llvm.ptr) -> ()
  %result = llvm.trunc %next : i64 to i32
  llvm.return %result : i32
}
