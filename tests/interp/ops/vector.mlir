// Each op of vector.
func.func @f(%m: memref<4x8xi32>, %out: memref<4x8xi32>, %n: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %pad = arith.constant -1 : i32
  %row = vector.load %m[%c1, %c0] : memref<4x8xi32>, vector<8xi32>
  %some = vector.create_mask %n : vector<8xi1>
  %five = vector.constant_mask [5] : vector<8xi1>
  %negative = arith.constant dense<0> : vector<8xi32>
  %signs = arith.cmpi slt, %row, %negative : vector<8xi32>
  %a = vector.maskedload %m[%c0, %c3], %five, %row : memref<4x8xi32>, vector<8xi1>, vector<8xi32> into vector<8xi32>
  vector.maskedstore %out[%c0, %c0], %some, %a : memref<4x8xi32>, vector<8xi1>, vector<8xi32>
  %b = vector.expandload %m[%c2, %c0], %signs, %a : memref<4x8xi32>, vector<8xi1>, vector<8xi32> into vector<8xi32>
  vector.compressstore %out[%c1, %c0], %signs, %b : memref<4x8xi32>, vector<8xi1>, vector<8xi32>
  %up = vector.step : vector<8xindex>
  %down = vector.shuffle %up, %up [7, 6, 5, 4, 3, 2, 1, 0] : vector<8xindex>, vector<8xindex>
  %c = vector.gather %m[%c3, %c0] [%down], %five, %b : memref<4x8xi32>, vector<8xindex>, vector<8xi1>, vector<8xi32> into vector<8xi32>
  vector.scatter %out[%c2, %c0] [%down], %signs, %c : memref<4x8xi32>, vector<8xindex>, vector<8xi1>, vector<8xi32>
  %column = vector.transfer_read %m[%c1, %c2], %pad {permutation_map = affine_map<(i, j) -> (i)>} : memref<4x8xi32>, vector<4xi32>
  vector.store %column, %out[%c3, %c0] : memref<4x8xi32>, vector<4xi32>
  vector.transfer_write %c, %out[%c3, %c3] : vector<8xi32>, memref<4x8xi32>
  %sum = vector.mask %some {
    %s = vector.reduction <add>, %c : vector<8xi32> into i32
    vector.yield %s : i32
  } : vector<8xi1> -> i32
  func.return %sum : i32
}

// -----
func.func @f(%m: memref<4xi32>, %out: memref<4xi32>) {
  %c0 = arith.constant 0 : index
  %whole = vector.type_cast %m : memref<4xi32> to memref<vector<4xi32>>
  %v = memref.load %whole[] : memref<vector<4xi32>>
  vector.store %v, %out[%c0] : memref<4xi32>, vector<4xi32>
  func.return
}

// -----
func.func @f(%t: tensor<2x4xi32>, %x: i32) -> tensor<2x2xi32> {
  %c0 = arith.constant 0 : index
  %v = vector.transfer_read %t[%c0, %c0], %x {in_bounds = [true, true]} : tensor<2x4xi32>, vector<2x4xi32>
  %turned = vector.transpose %v, [1, 0] : vector<2x4xi32> to vector<4x2xi32>
  %row = vector.extract %v[1] : vector<4xi32> from vector<2x4xi32>
  %even, %odd = vector.deinterleave %row : vector<4xi32> -> vector<2xi32>
  %swapped = vector.interleave %odd, %even : vector<2xi32> -> vector<4xi32>
  %w = vector.insert %swapped, %v[0] : vector<4xi32> into vector<2x4xi32>
  %lanes:2 = vector.to_elements %odd : vector<2xi32>
  %pair = vector.from_elements %lanes#1, %x : vector<2xi32>
  %square = vector.outerproduct %pair, %even : vector<2xi32>, vector<2xi32>
  %product = vector.contract {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]} %w, %turned, %square : vector<2x4xi32>, vector<4x2xi32> into vector<2x2xi32>
  %most = vector.multi_reduction <maxsi>, %w, %pair [1] : vector<2x4xi32> to vector<2xi32>
  %sums, %last = vector.scan <add>, %product, %most {inclusive = false, reduction_dim = 1 : i64} : vector<2x2xi32>, vector<2xi32>
  %halves = vector.bitcast %last : vector<2xi32> to vector<4xi16>
  %wide = arith.extsi %halves : vector<4xi16> to vector<4xi32>
  %grid = vector.shape_cast %wide : vector<4xi32> to vector<2x2xi32>
  %corner = vector.extract_strided_slice %grid {offsets = [1, 0], sizes = [1, 1], strides = [1, 1]} : vector<2x2xi32> to vector<1x1xi32>
  %tall = vector.broadcast %corner : vector<1x1xi32> to vector<2x1xi32>
  %r = vector.insert_strided_slice %tall, %sums {offsets = [0, 0], strides = [1, 1]} : vector<2x1xi32> into vector<2x2xi32>
  %e = tensor.empty() : tensor<2x2xi32>
  %out = vector.transfer_write %r, %e[%c0, %c0] : vector<2x2xi32>, tensor<2x2xi32>
  func.return %out : tensor<2x2xi32>
}

// -----
func.func @f(%m: memref<64xf32>, %out: memref<64xf32>) -> index {
  %c0 = arith.constant 0 : index
  %v = vector.load %m[%c0] : memref<64xf32>, vector<[4]xf32>
  %half = vector.scalable.extract %v[2] : vector<[2]xf32> from vector<[4]xf32>
  %w = vector.scalable.insert %half, %v[0] : vector<[2]xf32> into vector<[4]xf32>
  %r = vector.fma %v, %w, %v : vector<[4]xf32>
  vector.store %r, %out[%c0] : memref<64xf32>, vector<[4]xf32>
  %scale = vector.vscale
  func.return %scale : index
}

// -----
func.func @f(%x: f32, %n: i16) {
  %v = vector.broadcast %x : f32 to vector<2x2xf32>
  vector.print %v : vector<2x2xf32>
  vector.print %n : i16
  func.return
}

// -----
// A transfer with a mask of its own, inside another.
func.func @f(%in: tensor<4xi32>, %out: memref<4xi32>, %padding: i32) {
  %c0 = arith.constant 0 : index
  %inner = arith.constant dense<[true, true, false, false]> : vector<4xi1>
  %outer = arith.constant dense<[false, true, true, false]> : vector<4xi1>
  %few = vector.mask %outer { vector.transfer_read %in[%c0], %padding, %inner : tensor<4xi32>, vector<4xi32> } : vector<4xi1> -> vector<4xi32>
  %reversed = vector.shuffle %few, %few [3, 2, 1, 0] : vector<4xi32>, vector<4xi32>
  %sum = arith.addi %few, %reversed : vector<4xi32>
  vector.mask %outer { vector.transfer_write %sum, %out[%c0], %inner : vector<4xi32>, memref<4xi32> } : vector<4xi1>
  return
}

// -----
// A chain of folds that outlasts the rounds of a greedy pass.
func.func @f(%v0: tensor<3x3x1xi32>, %unknown: index) -> (tensor<1xi32>) {
  %c0 = arith.constant 0 : index
  %v1 = arith.constant 0 : i32
  %v2 = vector.transfer_read %v0[%c0, %c0, %c0], %v1 : tensor<3x3x1xi32>, vector<3x3x1xi32>
  %v3 = arith.constant dense<-1> : vector<1xi32>
  %v4 = arith.constant 2 : index
  %v5 = arith.maxsi %unknown, %v4 : index
  %v6 = arith.minsi %v5, %v4 : index
  %v7 = arith.constant 4 : index
  %v8 = arith.constant 0 : index
  %v9 = arith.maxsi %unknown, %v8 : index
  %v10 = arith.minsi %v9, %v8 : index
  %v11 = vector.create_mask %v6, %v7, %v10 : vector<3x3x1xi1>
  %v12 = vector.mask %v11 { vector.multi_reduction <or>, %v2, %v3 [0, 1] : vector<3x3x1xi32> to vector<1xi32> } : vector<3x3x1xi1> -> vector<1xi32>
  %v13 = vector.broadcast %v12 : vector<1xi32> to vector<1x2xi32>
  %v14 = arith.constant dense<[-5]> : vector<1xi32>
  %v15 = vector.multi_reduction <minsi>, %v13, %v14 [1] : vector<1x2xi32> to vector<1xi32>
  %v16 = arith.muli %v15, %v15 : vector<1xi32>
  %v17 = tensor.empty() : tensor<1xi32>
  %v18 = vector.transfer_write %v16, %v17[%c0] : vector<1xi32>, tensor<1xi32>
  return %v18 : tensor<1xi32>
}
