// One lane works on the whole of vectors that the warp holds in tiles; and libdevice by name.
// PRINTS: ( 63, 62, 61, 60, 59, 58
// PRINTS: 3, 2, 1, 0 )
// PRINTS: ( 0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13
// PRINTS: power 8
func.func private @__nv_exp2f(f32) -> f32

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  %reversed = gpu.alloc host_shared () : memref<64xi32>
  %tiles = gpu.alloc host_shared () : memref<128xi32>
  %power = gpu.alloc host_shared () : memref<32xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%lane, %y, %z) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %first = arith.muli %lane, %c2 : index
    %second = arith.addi %first, %c1 : index
    %indices = vector.from_elements %first, %second : vector<2xindex>
    %own = arith.index_cast %indices : vector<2xindex> to vector<2xi32>
    %r:3 = gpu.warp_execute_on_lane_0(%lane)[32] args(%own : vector<2xi32>) -> (vector<2xi32>, vector<2x2xi32>, f32) {
    ^bb0(%all: vector<64xi32>):
      %last = arith.constant dense<63> : vector<64xi32>
      %back = arith.subi %last, %all : vector<64xi32>
      %count = vector.step : vector<128xindex>
      %numbers = arith.index_cast %count : vector<128xindex> to vector<128xi32>
      %grid = vector.shape_cast %numbers : vector<128xi32> to vector<32x4xi32>
      %three = vector.extract %all[3] : i32 from vector<64xi32>
      %x = arith.sitofp %three : i32 to f32
      %eight = func.call @__nv_exp2f(%x) : (f32) -> f32
      gpu.yield %back, %grid, %eight : vector<64xi32>, vector<32x4xi32>, f32
    }
    vector.store %r#0, %reversed[%first] : memref<64xi32>, vector<2xi32>
    %tile = vector.shape_cast %r#1 : vector<2x2xi32> to vector<4xi32>
    %at = arith.muli %lane, %c4 : index
    vector.store %tile, %tiles[%at] : memref<128xi32>, vector<4xi32>
    memref.store %r#2, %power[%lane] : memref<32xf32>
    gpu.terminator
  }
  %0 = vector.load %reversed[%c0] : memref<64xi32>, vector<64xi32>
  vector.print %0 : vector<64xi32>
  %1 = vector.load %tiles[%c0] : memref<128xi32>, vector<16xi32>
  vector.print %1 : vector<16xi32>
  %2 = memref.load %power[%c4] : memref<32xf32>
  %3 = arith.fptosi %2 : f32 to i32
  vector.print str "power "
  vector.print %3 : i32
  return
}
