// CHECK: --entry matmul_ijk => parallel-loop
// CHECK: --entry flattened --shape 600 --input _ --input 20 --input 30 => parallel-loop
// CHECK: --entry nested_sum => full-reduction
// CHECK: --entry prefix_sums => parallel-loop
// CHECK: --entry shifted => serial
// CHECK: --entry overlapping_rows => parallel-loop parallel-loop parallel-loop
// CHECK: --entry scatter => serial
// CHECK: --entry histogram => parallel-loop
// CHECK: --entry jacobi => parallel-loop elementwise parallel-loop elementwise
func.func @matmul_ijk(%a: memref<19x23xf32>, %b: memref<23x17xf32>, %c: memref<19x17xf32>) {
  affine.for %i = 0 to 19 {
    affine.for %j = 0 to 17 {
      affine.for %k = 0 to 23 {
        %x = affine.load %a[%i, %k] : memref<19x23xf32>
        %y = affine.load %b[%k, %j] : memref<23x17xf32>
        %sum = affine.load %c[%i, %j] : memref<19x17xf32>
        %product = arith.mulf %x, %y : f32
        %next = arith.addf %sum, %product : f32
        affine.store %next, %c[%i, %j] : memref<19x17xf32>
      }
    }
  }
  return
}
func.func @flattened(%m: memref<?xindex>, %rows: index, %columns: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %rows step %c1 {
    %row = arith.muli %i, %columns : index
    scf.for %j = %c0 to %columns step %c1 {
      %at = arith.addi %row, %j : index
      memref.store %i, %m[%at] : memref<?xindex>
    }
  }
  return
}
func.func @nested_sum(%m: memref<40x50xf32>) -> f32 {
  %zero = arith.constant 0.0 : f32
  %total = affine.for %i = 1 to 40 step 3 iter_args(%outer = %zero) -> f32 {
    %row = affine.for %j = 0 to 50 iter_args(%inner = %outer) -> f32 {
      %x = affine.load %m[%i, %j] : memref<40x50xf32>
      %next = arith.addf %inner, %x : f32
      affine.yield %next : f32
    }
    affine.yield %row : f32
  }
  return %total : f32
}
// The rows are independent, and the columns are not.
func.func @prefix_sums(%m: memref<30x20xi32>) {
  affine.for %i = 0 to 30 {
    affine.for %j = 1 to 20 {
      %before = affine.load %m[%i, %j - 1] : memref<30x20xi32>
      %here = affine.load %m[%i, %j] : memref<30x20xi32>
      %sum = arith.addi %before, %here : i32
      affine.store %sum, %m[%i, %j] : memref<30x20xi32>
    }
  }
  return
}
// The two operands are the same memory, one element apart.
func.func @shifted(%m: memref<600xf32>) {
  %from = memref.subview %m[0] [599] [1] : memref<600xf32> to memref<599xf32, strided<[1]>>
  %to = memref.subview %m[1] [599] [1] : memref<600xf32> to memref<599xf32, strided<[1], offset: 1>>
  linalg.negf ins(%from : memref<599xf32, strided<[1]>>) outs(%to : memref<599xf32, strided<[1], offset: 1>>)
  return
}
// Each row is one element longer than the step between rows.
func.func @overlapping_rows(%m: memref<100xindex>) {
  affine.for %i = 0 to 3 {
    affine.for %j = 0 to 33 {
      affine.store %i, %m[%i * 32 + %j] : memref<100xindex>
    }
  }
  return
}
func.func @scatter(%where: memref<300xi8>, %m: memref<256xindex>) {
  affine.for %i = 0 to 300 {
    %byte = affine.load %where[%i] : memref<300xi8>
    %at = arith.index_castui %byte : i8 to index
    memref.store %i, %m[%at] : memref<256xindex>
  }
  return
}
func.func @histogram(%where: memref<300xi8>, %bins: memref<256xi32>) {
  %one = arith.constant 1 : i32
  scf.forall (%i) in (300) {
    %byte = memref.load %where[%i] : memref<300xi8>
    %at = arith.index_castui %byte : i8 to index
    %old = memref.atomic_rmw addi %one, %bins[%at] : (i32, memref<256xi32>) -> i32
  }
  return
}
func.func @jacobi(%m: memref<300xf32>) {
  %next = memref.alloc() : memref<298xf32>
  %inner = memref.subview %m[1] [298] [1] : memref<300xf32> to memref<298xf32, strided<[1], offset: 1>>
  affine.for %sweep = 0 to 2 {
    affine.for %i = 0 to 298 {
      %left = affine.load %m[%i] : memref<300xf32>
      %right = affine.load %m[%i + 2] : memref<300xf32>
      %sum = arith.addf %left, %right : f32
      affine.store %sum, %next[%i] : memref<298xf32>
    }
    memref.copy %next, %inner : memref<298xf32> to memref<298xf32, strided<[1], offset: 1>>
  }
  memref.dealloc %next : memref<298xf32>
  return
}
