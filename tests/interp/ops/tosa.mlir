// Each op of tosa.
!i = tensor<3x4xi32>
!f = tensor<3x4xf32>
!b = tensor<3x4xi1>
func.func @f(%a: !i, %b: !i) -> (!i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i) {
  %three = "tosa.const"() {values = dense<3> : !i} : () -> !i
  %shift = "tosa.const"() {values = dense<2> : tensor<1xi8>} : () -> tensor<1xi8>
  %zero = "tosa.const"() {values = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %r0 = tosa.add %a, %b : (!i, !i) -> !i
  %r1 = tosa.sub %a, %b : (!i, !i) -> !i
  %r2 = tosa.bitwise_and %a, %b : (!i, !i) -> !i
  %r3 = tosa.bitwise_or %a, %b : (!i, !i) -> !i
  %r4 = tosa.bitwise_xor %a, %b : (!i, !i) -> !i
  %r5 = tosa.maximum %a, %b : (!i, !i) -> !i
  %r6 = tosa.minimum %a, %b : (!i, !i) -> !i
  %r7 = tosa.intdiv %a, %three : (!i, !i) -> !i
  %r8 = tosa.logical_left_shift %a, %three : (!i, !i) -> !i
  %r9 = tosa.logical_right_shift %a, %three : (!i, !i) -> !i
  %r10 = tosa.arithmetic_right_shift %a, %three {round = true} : (!i, !i) -> !i
  %r11 = tosa.abs %a : (!i) -> !i
  %r12 = tosa.bitwise_not %a : (!i) -> !i
  %r13 = tosa.clz %a : (!i) -> !i
  %r14 = tosa.identity %a : (!i) -> !i
  %r15 = tosa.mul %a, %b, %shift : (!i, !i, tensor<1xi8>) -> !i
  %r16 = tosa.negate %a, %zero, %zero : (!i, tensor<1xi32>, tensor<1xi32>) -> !i
  %r17 = tosa.clamp %a {min_val = -2 : i32, max_val = 9 : i32} : (!i) -> !i
  func.return %r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15, %r16, %r17 : !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i, !i
}

// -----
!i = tensor<3x4xi32>
!f = tensor<3x4xf32>
!b = tensor<3x4xi1>
func.func @f(%x: !f, %y: !f) -> (!f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !i) {
  %r0 = tosa.ceil %x : (!f) -> !f
  %r1 = tosa.floor %x : (!f) -> !f
  %r2 = tosa.cos %x : (!f) -> !f
  %r3 = tosa.sin %x : (!f) -> !f
  %r4 = tosa.erf %x : (!f) -> !f
  %r5 = tosa.exp %x : (!f) -> !f
  %r6 = tosa.log %x : (!f) -> !f
  %r7 = tosa.reciprocal %x : (!f) -> !f
  %r8 = tosa.rsqrt %x : (!f) -> !f
  %r9 = tosa.sigmoid %x : (!f) -> !f
  %r10 = tosa.tanh %x : (!f) -> !f
  %r11 = tosa.pow %x, %y : (!f, !f) -> !f
  %r12 = tosa.cast %x : (!f) -> !i
  func.return %r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8, %r9, %r10, %r11, %r12 : !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !f, !i
}

// -----
!i = tensor<3x4xi32>
!f = tensor<3x4xf32>
!b = tensor<3x4xi1>
func.func @f(%x: !f, %y: !f, %p: !b, %q: !b) -> (!b, !b, !b, !b, !b, !b, !b, !f, tensor<1x4xi1>, tensor<1x4xi1>, tensor<3x1xf32>, tensor<3x1xf32>, tensor<3x1xf32>, tensor<3x1xf32>, tensor<3xi32>) {
  %r0 = tosa.equal %x, %y : (!f, !f) -> !b
  %r1 = tosa.greater %x, %y : (!f, !f) -> !b
  %r2 = tosa.greater_equal %x, %y : (!f, !f) -> !b
  %r3 = tosa.logical_and %p, %q : (!b, !b) -> !b
  %r4 = tosa.logical_or %p, %q : (!b, !b) -> !b
  %r5 = tosa.logical_xor %p, %q : (!b, !b) -> !b
  %r6 = tosa.logical_not %p : (!b) -> !b
  %r7 = tosa.select %p, %x, %y : (!b, !f, !f) -> !f
  %r8 = tosa.reduce_all %p {axis = 0 : i32} : (!b) -> tensor<1x4xi1>
  %r9 = tosa.reduce_any %p {axis = 0 : i32} : (!b) -> tensor<1x4xi1>
  %r10 = tosa.reduce_max %x {axis = 1 : i32} : (!f) -> tensor<3x1xf32>
  %r11 = tosa.reduce_min %x {axis = 1 : i32} : (!f) -> tensor<3x1xf32>
  %r12 = tosa.reduce_sum %x {axis = 1 : i32} : (!f) -> tensor<3x1xf32>
  %r13 = tosa.reduce_product %x {axis = 1 : i32} : (!f) -> tensor<3x1xf32>
  %r14 = tosa.argmax %x {axis = 1 : i32} : (!f) -> tensor<3xi32>
  func.return %r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8, %r9, %r10, %r11, %r12, %r13, %r14 : !b, !b, !b, !b, !b, !b, !b, !f, tensor<1x4xi1>, tensor<1x4xi1>, tensor<3x1xf32>, tensor<3x1xf32>, tensor<3x1xf32>, tensor<3x1xf32>, tensor<3xi32>
}

// -----
!i = tensor<3x4xi32>
!f = tensor<3x4xf32>
!b = tensor<3x4xi1>
func.func @f(%a: !i, %c: tensor<3x4xi8>, %entries: tensor<256xi8>) -> (tensor<3x4xi8>, tensor<3x4xi8>) {
  %factors = "tosa.const"() {values = dense<[1073741824, 1518500250, 2000000000, 1200000000]> : tensor<4xi32>} : () -> tensor<4xi32>
  %shifts = "tosa.const"() {values = dense<[30, 31, 33, 54]> : tensor<4xi8>} : () -> tensor<4xi8>
  %from = "tosa.const"() {values = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %to = "tosa.const"() {values = dense<-128> : tensor<1xi8>} : () -> tensor<1xi8>
  %r0 = tosa.table %c, %entries : (tensor<3x4xi8>, tensor<256xi8>) -> tensor<3x4xi8>
  %r1 = tosa.rescale %a, %factors, %shifts, %from, %to {scale32 = true, rounding_mode = DOUBLE_ROUND, per_channel = true, input_unsigned = false, output_unsigned = true}
      : (!i, tensor<4xi32>, tensor<4xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<3x4xi8>
  func.return %r0, %r1 : tensor<3x4xi8>, tensor<3x4xi8>
}

// -----
func.func @f(%a: i32) -> (i32) {
  %factor = arith.constant 1518500250 : i32
  %shift = arith.constant 31 : i8
  %r0 = tosa.apply_scale %a, %factor, %shift {rounding_mode = SINGLE_ROUND} : (i32, i32, i8) -> i32
  func.return %r0 : i32
}

// -----
!i = tensor<3x4xi32>
!f = tensor<3x4xf32>
!b = tensor<3x4xi1>
func.func @f(%a: !i) -> (tensor<6x4xi32>, tensor<2x6xi32>, !i, tensor<4x3xi32>, tensor<1x2xi32>, tensor<3x8xi32>, tensor<4x6xi32>) {
  %other = tosa.const_shape {values = dense<[2, 6]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %small = tosa.const_shape {values = dense<[1, 2]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %sides = tosa.const_shape {values = dense<[1, 0, 0, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %nine = "tosa.const"() {values = dense<9> : tensor<1xi32>} : () -> tensor<1xi32>
  %r0 = tosa.concat %a, %a {axis = 0 : i32} : (!i, !i) -> tensor<6x4xi32>
  %r1 = tosa.reshape %a, %other : (!i, !tosa.shape<2>) -> tensor<2x6xi32>
  %r2 = tosa.reverse %a {axis = 1 : i32} : (!i) -> !i
  %r3 = tosa.transpose %a {perms = array<i32: 1, 0>} : (!i) -> tensor<4x3xi32>
  %r4 = tosa.slice %a, %small, %small : (!i, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x2xi32>
  %r5 = tosa.tile %a, %small : (!i, !tosa.shape<2>) -> tensor<3x8xi32>
  %r6 = tosa.pad %a, %sides, %nine : (!i, !tosa.shape<4>, tensor<1xi32>) -> tensor<4x6xi32>
  func.return %r0, %r1, %r2, %r3, %r4, %r5, %r6 : tensor<6x4xi32>, tensor<2x6xi32>, !i, tensor<4x3xi32>, tensor<1x2xi32>, tensor<3x8xi32>, tensor<4x6xi32>
}

// -----
func.func @f(%a: tensor<1x4x3xi32>, %b: tensor<1x4x3xi32>) -> (tensor<1x4x3xi32>) {
  %from = "tosa.const"() {values = dense<[[3, 0]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %to = "tosa.const"() {values = dense<[[1, 2]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %rows = tosa.gather %a, %from : (tensor<1x4x3xi32>, tensor<1x2xi32>) -> tensor<1x2x3xi32>
  %r0 = tosa.scatter %b, %to, %rows : (tensor<1x4x3xi32>, tensor<1x2xi32>, tensor<1x2x3xi32>) -> tensor<1x4x3xi32>
  func.return %r0 : tensor<1x4x3xi32>
}

// -----
!image = tensor<1x4x4x2xf32>
!one = tensor<1xf32>
!two = tensor<2xf32>
func.func @f(%x: !image, %w: tensor<2x3x3x2xf32>, %d: tensor<3x3x2x1xf32>, %bias: !two) -> (!image, !image, !image, !image, !image, tensor<1x8x8x2xf32>) {
  %z = "tosa.const"() {values = dense<0.0> : !one} : () -> !one
  %scale = tosa.const_shape {values = dense<[4, 2, 4, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %offset = tosa.const_shape {values = dense<[-1, -1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %border = tosa.const_shape {values = dense<[1, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %r0 = tosa.conv2d %x, %w, %bias, %z, %z {acc_type = f32, stride = array<i64: 1, 1>, pad = array<i64: 1, 1, 2, 0>, dilation = array<i64: 1, 1>}
      : (!image, tensor<2x3x3x2xf32>, !two, !one, !one) -> !image
  %r1 = tosa.depthwise_conv2d %x, %d, %bias, %z, %z {acc_type = f32, stride = array<i64: 1, 1>, pad = array<i64: 2, 2, 1, 1>, dilation = array<i64: 2, 1>}
      : (!image, tensor<3x3x2x1xf32>, !two, !one, !one) -> !image
  %r2 = tosa.transpose_conv2d %x, %w, %bias, %z, %z {acc_type = f32, stride = array<i64: 1, 1>, out_pad = array<i64: -1, -1, -2, 0>}
      : (!image, tensor<2x3x3x2xf32>, !two, !one, !one) -> !image
  %r3 = tosa.max_pool2d %x {kernel = array<i64: 2, 3>, stride = array<i64: 1, 1>, pad = array<i64: 0, 1, 1, 1>} : (!image) -> !image
  %r4 = tosa.avg_pool2d %x, %z, %z {acc_type = f32, kernel = array<i64: 2, 3>, stride = array<i64: 1, 1>, pad = array<i64: 0, 1, 1, 1>} : (!image, !one, !one) -> !image
  %r5 = tosa.resize %x, %scale, %offset, %border {mode = BILINEAR} : (!image, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x8x8x2xf32>
  func.return %r0, %r1, %r2, %r3, %r4, %r5 : !image, !image, !image, !image, !image, tensor<1x8x8x2xf32>
}

// -----
!one = tensor<1xf32>
!cube = tensor<1x3x3x3x2xf32>
!m = tensor<2x3x3xf32>
func.func @f(%x: !cube, %w: tensor<2x2x1x3x2xf32>, %bias: tensor<2xf32>, %a: !m, %b: !m) -> (!cube, !m) {
  %z = "tosa.const"() {values = dense<0.0> : !one} : () -> !one
  %r0 = tosa.conv3d %x, %w, %bias, %z, %z {acc_type = f32, stride = array<i64: 1, 1, 1>, pad = array<i64: 1, 0, 0, 0, 1, 1>, dilation = array<i64: 1, 1, 1>}
      : (!cube, tensor<2x2x1x3x2xf32>, tensor<2xf32>, !one, !one) -> !cube
  %r1 = tosa.matmul %a, %b, %z, %z : (!m, !m, !one, !one) -> !m
  func.return %r0, %r1 : !cube, !m
}

// -----
!t = tensor<1x2x4xf32>
!half = tensor<1x2x3xf32>
func.func @f(%x: !t, %y: !t) -> (!t, !t, !half, !half) {
  %a:2 = tosa.fft2d %x, %y {inverse = true} : (!t, !t) -> (!t, !t)
  %b:2 = tosa.rfft2d %x : (!t) -> (!half, !half)
  func.return %a#0, %a#1, %b#0, %b#1 : !t, !t, !half, !half
}

// -----
!t = tensor<i32>
func.func @f(%x: !t) -> (!t) {
  %zero = "tosa.const"() {values = dense<0> : !t} : () -> !t
  %one = "tosa.const"() {values = dense<1> : !t} : () -> !t
  %three = "tosa.const"() {values = dense<3> : !t} : () -> !t
  %r:2 = "tosa.while_loop"(%zero, %x) ({
  ^bb0(%i: !t, %v: !t):
    %more = tosa.greater %three, %i : (!t, !t) -> tensor<i1>
    tosa.yield %more : tensor<i1>
  }, {
  ^bb0(%i: !t, %v: !t):
    %next = tosa.add %i, %one : (!t, !t) -> !t
    %larger = tosa.greater %v, %i : (!t, !t) -> tensor<i1>
    %w = "tosa.cond_if"(%larger, %v) ({
    ^bb0(%a: !t):
      %flipped = tosa.bitwise_not %a : (!t) -> !t
      tosa.yield %flipped : !t
    }, {
    ^bb0(%a: !t):
      tosa.yield %a : !t
    }) : (tensor<i1>, !t) -> !t
    tosa.yield %next, %w : !t, !t
  }) : (!t, !t) -> (!t, !t)
  func.return %r#1 : !t
}

// -----
!t = tensor<4xf32>
tosa.variable @kept = dense<1.5> : !t
func.func @f(%x: !t) -> (!t) {
  %old = tosa.variable_read @kept : !t
  %new = tosa.add %old, %x : (!t, !t) -> !t
  tosa.variable_write @kept, %new : !t
  func.return %new : !t
}

// -----
!s = !tosa.shape<1>
func.func @f(%x: tensor<6x4xi32>) -> (tensor<?x?xi32>) {
  %two = tosa.const_shape {values = dense<[2]> : tensor<1xindex>} : () -> !tosa.shape<1>
  %first = "tosa.const"() {values = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %count = "tosa.const"() {values = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
  %rows = tosa.dim %x {axis = 0 : i32} : (tensor<6x4xi32>) -> !s
  %eight = tosa.add_shape %rows, %two : (!s, !s) -> !s
  %four = tosa.sub_shape %rows, %two : (!s, !s) -> !s
  %twelve = tosa.mul_shape %rows, %two : (!s, !s) -> !s
  %three = tosa.div_ceil_shape %twelve, %four : (!s, !s) -> !s
  %one = tosa.div_floor_shape %three, %two : (!s, !s) -> !s
  %rest = tosa.mod_shape %eight, %three : (!s, !s) -> !s
  %least = tosa.min_shape %rest, %eight : (!s, !s) -> !s
  %most = tosa.max_shape %three, %one : (!s, !s) -> !s
  %power = tosa.exp2_shape %most : (!s) -> !s
  %up = tosa.log2_ceil_shape %power : (!s) -> !s
  %down = tosa.log2_floor_shape %eight : (!s) -> !s
  %pair = tosa.concat_shape %down, %least : (!s, !s) -> !tosa.shape<2>
  %part = tosa.slice_shape %pair, %first, %count : (!tosa.shape<2>, tensor<1xi32>, tensor<1xi32>) -> !s
  %shape = tosa.concat_shape %part, %power : (!s, !s) -> !tosa.shape<2>
  %r = tosa.reshape %x, %shape : (tensor<6x4xi32>, !tosa.shape<2>) -> tensor<?x?xi32>
  func.return %r : tensor<?x?xi32>
}

// -----
func.func @f(%x: tensor<4xf32>) -> (tensor<4xf32>) {
  %r = tosa.custom %x {operator_name = "mine", domain_name = "me", implementation_attrs = ""} : (tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}

// -----
!data = tensor<1x2x32xf8E4M3FN>
!scale = tensor<1x2x1xf8E8M0FNU>
!t = tensor<1x2x32xf32>
func.func @f(%x: !t) -> (!t, tensor<1x2x2xf32>) {
  %d, %s = tosa.cast_to_block_scaled %x {block_size = #tosa.block_size<BLOCK_SIZE_32>} : (!t) -> (!data, !scale)
  %y = tosa.cast_from_block_scaled %d, %s {block_size = #tosa.block_size<BLOCK_SIZE_32>} : (!data, !scale) -> !t
  %p = tosa.matmul_t_block_scaled %d, %s, %d, %s {block_size = #tosa.block_size<BLOCK_SIZE_32>} : (!data, !scale, !data, !scale) -> tensor<1x2x2xf32>
  func.return %y, %p : !t, tensor<1x2x2xf32>
}
