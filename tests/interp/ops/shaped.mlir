// Each op of tensor, memref, bufferization and linalg, but for linalg's named forms of generic.
func.func @f(%t: tensor<4x6xi32>, %x: i32) -> (tensor<?x9xi32>, tensor<6x4xi32>, tensor<2xi32>, tensor<4x6xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %open = tensor.cast %t : tensor<4x6xi32> to tensor<?x6xi32>
  %rows = tensor.dim %open, %c0 : tensor<?x6xi32>
  %rank = tensor.rank %open : tensor<?x6xi32>
  %column = tensor.splat %x[%rows] : tensor<?x1xi32>
  %counted = tensor.generate %rows {
  ^bb0(%i: index, %j: index):
    %k = arith.addi %i, %rank : index
    %v = arith.index_cast %k : index to i32
    tensor.yield %v : i32
  } : tensor<?x2xi32>
  %joined = tensor.concat dim(1) %open, %column, %counted : (tensor<?x6xi32>, tensor<?x1xi32>, tensor<?x2xi32>) -> tensor<?x9xi32>
  %part = tensor.extract_slice %t[1, 0] [2, 3] [2, 2] : tensor<4x6xi32> to tensor<2x3xi32>
  %padded = tensor.pad %part low[1, 0] high[0, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : i32
  } : tensor<2x3xi32> to tensor<3x4xi32>
  %merged = tensor.insert_slice %padded into %t[1, 1] [3, 4] [1, 1] : tensor<3x4xi32> into tensor<4x6xi32>
  %marked = tensor.insert %x into %merged[%c0, %c1] : tensor<4x6xi32>
  %flat = tensor.collapse_shape %marked [[0, 1]] : tensor<4x6xi32> into tensor<24xi32>
  %cube = tensor.expand_shape %flat [[0, 1, 2]] output_shape [2, 3, 4] : tensor<24xi32> into tensor<2x3x4xi32>
  %sizes = arith.constant dense<[6, 4]> : tensor<2xindex>
  %other = tensor.reshape %cube(%sizes) : (tensor<2x3x4xi32>, tensor<2xindex>) -> tensor<6x4xi32>
  %corner = tensor.extract %t[%c1, %c1] : tensor<4x6xi32>
  %pair = tensor.from_elements %corner, %x : tensor<2xi32>
  %floats = tensor.bitcast %t : tensor<4x6xi32> to tensor<4x6xf32>
  func.return %joined, %other, %pair, %floats : tensor<?x9xi32>, tensor<6x4xi32>, tensor<2xi32>, tensor<4x6xf32>
}

// -----
func.func @f(%t: tensor<4x6xi32>, %into: tensor<4x6xi32>) -> tensor<4x6xi32> {
  %from = arith.constant dense<[[3], [0]]> : tensor<2x1xindex>
  %to = arith.constant dense<[[1], [2]]> : tensor<2x1xindex>
  %rows = tensor.gather %t[%from] gather_dims([0]) : (tensor<4x6xi32>, tensor<2x1xindex>) -> tensor<2x6xi32>
  %r = tensor.scatter %rows into %into[%to] scatter_dims([0]) unique : (tensor<2x6xi32>, tensor<4x6xi32>, tensor<2x1xindex>) -> tensor<4x6xi32>
  func.return %r : tensor<4x6xi32>
}

// -----
memref.global "private" constant @primes : memref<4xi32> = dense<[2, 3, 5, 7]>
func.func @f(%given: memref<4x6xi32>, %other: memref<6x4xi32>, %x: i32) -> (i32, i32, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %aligned = memref.assume_alignment %given, 4 : memref<4x6xi32>
  %m, %out = memref.distinct_objects %aligned, %other : memref<4x6xi32>, memref<6x4xi32>
  memref.prefetch %m[%c0, %c0], read, locality<3>, data : memref<4x6xi32>
  %turned = memref.transpose %m (i, j) -> (j, i) : memref<4x6xi32> to memref<6x4xi32, strided<[1, 6]>>
  memref.copy %turned, %out : memref<6x4xi32, strided<[1, 6]>> to memref<6x4xi32>
  %primes = memref.get_global @primes : memref<4xi32>
  %row = memref.subview %out[2, 0] [1, 4] [1, 1] : memref<6x4xi32> to memref<4xi32, strided<[1], offset: 8>>
  memref.copy %primes, %row : memref<4xi32> to memref<4xi32, strided<[1], offset: 8>>
  %flat = memref.collapse_shape %out [[0, 1]] : memref<6x4xi32> into memref<24xi32>
  %pairs = memref.expand_shape %flat [[0, 1]] output_shape [12, 2] : memref<24xi32> into memref<12x2xi32>
  %old = memref.atomic_rmw addi %x, %pairs[%c1, %c1] : (i32, memref<12x2xi32>) -> i32
  %older = memref.generic_atomic_rmw %flat[%c1] : memref<24xi32> {
  ^bb0(%v: i32):
    %w = arith.muli %v, %x : i32
    memref.atomic_yield %w : i32
  }
  %base, %offset, %size, %stride = memref.extract_strided_metadata %row : memref<4xi32, strided<[1], offset: 8>> -> memref<i32>, index, index, index
  %odd = memref.reinterpret_cast %base to offset: [%offset], sizes: [3], strides: [5] : memref<i32> to memref<3xi32, strided<[5], offset: ?>>
  memref.store %old, %odd[%c1] : memref<3xi32, strided<[5], offset: ?>>
  %any = memref.cast %m : memref<4x6xi32> to memref<*xi32>
  %rank = memref.rank %any : memref<*xi32>
  %columns = memref.dim %m, %c1 : memref<4x6xi32>
  %both = arith.addi %rank, %columns : index
  func.return %old, %older, %both : i32, i32, index
}

// -----
func.func @f(%x: i32) -> (i32, i8) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %bytes = memref.alloc() : memref<8xi8>
  %words = memref.view %bytes[%c4][] : memref<8xi8> to memref<1xi32>
  memref.store %x, %words[%c0] : memref<1xi32>
  %more = memref.realloc %bytes : memref<8xi8> to memref<16xi8>
  %second = memref.load %more[%c5] : memref<16xi8>
  memref.dealloc %more : memref<16xi8>
  %y = memref.alloca_scope -> i32 {
    %cells = memref.alloca() : memref<2x2xi32>
    %shape = memref.alloca() : memref<1xindex>
    memref.store %c4, %shape[%c0] : memref<1xindex>
    %line = memref.reshape %cells(%shape) : (memref<2x2xi32>, memref<1xindex>) -> memref<4xi32>
    %elsewhere = memref.memory_space_cast %line : memref<4xi32> to memref<4xi32, 1>
    memref.store %x, %elsewhere[%c1] : memref<4xi32, 1>
    %v = memref.load %cells[%c0, %c1] : memref<2x2xi32>
    memref.alloca_scope.return %v : i32
  }
  func.return %y, %second : i32, i8
}

// -----
func.func @f(%m: memref<4xi32>, %x: index) -> index {
  %address = memref.extract_aligned_pointer_as_index %m : memref<4xi32> -> index
  %far = arith.addi %address, %x : index
  %distance = arith.subi %far, %address : index
  func.return %distance : index
}

// -----
func.func @f(%from: memref<8xi32>, %to: memref<8xi32, 1>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %tag = memref.alloc() : memref<1xi32>
  memref.dma_start %from[%c0], %to[%c0], %c8, %tag[%c0] : memref<8xi32>, memref<8xi32, 1>, memref<1xi32>
  memref.dma_wait %tag[%c0], %c8 : memref<1xi32>
  func.return
}

// -----
func.func @f(%t: tensor<4xi32>, %out: memref<4xi32>) -> tensor<4xi32> {
  %true = arith.constant true
  %copy = bufferization.alloc_tensor() copy(%t) : tensor<4xi32>
  %twice = arith.addi %copy, %copy : tensor<4xi32>
  bufferization.materialize_in_destination %twice in writable %out : (tensor<4xi32>, memref<4xi32>) -> ()
  bufferization.dealloc_tensor %copy : tensor<4xi32>
  %view = bufferization.to_buffer %t read_only : tensor<4xi32> to memref<4xi32>
  %own = bufferization.clone %view : memref<4xi32> to memref<4xi32>
  %r = bufferization.to_tensor %own : memref<4xi32> to tensor<4xi32>
  bufferization.dealloc (%own : memref<4xi32>) if (%true)
  func.return %r : tensor<4xi32>
}

// -----
func.func @f(%t: tensor<5x6xf32>, %pad: f32) -> (tensor<5x6xf32>, tensor<2x3x4x2xf32>, tensor<5x6xf32>) {
  %e = tensor.empty() : tensor<5x6xf32>
  %shifted = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%t : tensor<5x6xf32>) outs(%e : tensor<5x6xf32>) {
  ^bb0(%v: f32, %out: f32):
    %j = linalg.index 1 : index
    %n = arith.index_cast %j : index to i32
    %x = arith.sitofp %n : i32 to f32
    %w = arith.addf %v, %x : f32
    linalg.yield %w : f32
  } -> tensor<5x6xf32>
  %soft = linalg.softmax dimension(0) ins(%shifted : tensor<5x6xf32>) outs(%e : tensor<5x6xf32>) -> tensor<5x6xf32>
  %tiles = tensor.empty() : tensor<2x3x4x2xf32>
  %packed = linalg.pack %t padding_value(%pad : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [4, 2] into %tiles : tensor<5x6xf32> -> tensor<2x3x4x2xf32>
  %back = linalg.unpack %packed outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [4, 2] into %e : tensor<2x3x4x2xf32> -> tensor<5x6xf32>
  func.return %soft, %packed, %back : tensor<5x6xf32>, tensor<2x3x4x2xf32>, tensor<5x6xf32>
}

// -----
func.func @f(%filter: tensor<2x3x3x5xf32>, %a: tensor<4x4x5x2xf32>, %image: tensor<1x4x4x5xf32>, %b: tensor<4x4x1x1x1x5xf32>,
             %c: tensor<1x2x2x5xf32>) -> (tensor<4x4x5x2xf32>, tensor<1x2x2x5xf32>) {
  %f = linalg.winograd_filter_transform fmr(F_2_3) ins(%filter : tensor<2x3x3x5xf32>) outs(%a : tensor<4x4x5x2xf32>) -> tensor<4x4x5x2xf32>
  %i = linalg.winograd_input_transform fmr(F_2_3) ins(%image : tensor<1x4x4x5xf32>) outs(%b : tensor<4x4x1x1x1x5xf32>) -> tensor<4x4x1x1x1x5xf32>
  %o = linalg.winograd_output_transform fmr(F_2_3) ins(%i : tensor<4x4x1x1x1x5xf32>) outs(%c : tensor<1x2x2x5xf32>) -> tensor<1x2x2x5xf32>
  func.return %f, %o : tensor<4x4x5x2xf32>, tensor<1x2x2x5xf32>
}

// -----
func.func @f(%a: memref<4x6xf32>, %o: memref<4x6xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c6 = arith.constant 6 : index
  %t = memref.alloc() : memref<2x3xf32, 1>
  %tag = memref.alloc() : memref<1xi32, 2>
  memref.dma_start %a[%c1, %c2], %t[%c0, %c0], %c6, %tag[%c0], %c6, %c3 : memref<4x6xf32>, memref<2x3xf32, 1>, memref<1xi32, 2>
  memref.dma_wait %tag[%c0], %c6 : memref<1xi32, 2>
  affine.dma_start %t[0, 0], %o[%c1 + 1, %c1], %tag[0], %c6, %c6, %c3 : memref<2x3xf32, 1>, memref<4x6xf32>, memref<1xi32, 2>
  affine.dma_wait %tag[0], %c6 : memref<1xi32, 2>
  return
}

// -----
func.func @f(%m: memref<4xf32>, %k: memref<4xi8>, %x: f32, %y: i8) -> (f32, f32, f32, i8, i8, i8, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %0 = memref.atomic_rmw maximumf %x, %m[%c0] : (f32, memref<4xf32>) -> f32
  %1 = memref.atomic_rmw minnumf %x, %m[%c1] : (f32, memref<4xf32>) -> f32
  %2 = memref.atomic_rmw mulf %x, %m[%c2] : (f32, memref<4xf32>) -> f32
  %3 = memref.atomic_rmw muli %y, %k[%c0] : (i8, memref<4xi8>) -> i8
  %4 = memref.atomic_rmw maxu %y, %k[%c1] : (i8, memref<4xi8>) -> i8
  %5 = memref.atomic_rmw xori %y, %k[%c2] : (i8, memref<4xi8>) -> i8
  %6 = memref.generic_atomic_rmw %m[%c3] : memref<4xf32> { ^bb0(%o: f32):
    %s = arith.subf %o, %x : f32
    memref.atomic_yield %s : f32 }
  return %0, %1, %2, %3, %4, %5, %6 : f32, f32, f32, i8, i8, i8, f32
}

// -----
// Parallel loops with no round leave the fill.
func.func @f(%out: tensor<3xi32>, %x: i32) -> tensor<3xi32> {
  %nothing = tensor.empty() : tensor<3x0xi32>
  %filled = linalg.fill ins(%x : i32) outs(%out : tensor<3xi32>) -> tensor<3xi32>
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "parallel"]} ins(%nothing : tensor<3x0xi32>) outs(%filled : tensor<3xi32>) {
  ^bb0(%in: i32, %before: i32):
    %sum = arith.addi %before, %x : i32
    linalg.yield %sum : i32
  } -> tensor<3xi32>
  return %r : tensor<3xi32>
}
