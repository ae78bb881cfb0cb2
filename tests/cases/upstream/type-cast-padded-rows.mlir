func.func @f(%m: memref<2x3xf32>) -> f32 {
  %whole = vector.type_cast %m : memref<2x3xf32> to memref<vector<2x3xf32>>
  %v = memref.load %whole[] : memref<vector<2x3xf32>>
  %r = vector.extract %v[1, 0] : f32 from vector<2x3xf32>
  return %r : f32
}
