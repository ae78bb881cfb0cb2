// Each of these rounds once. The operands come from memory, so that nothing folds.
// PRINTS: ( 262, 260 )
// PRINTS: 2050
// PRINTS: 10240
// PRINTS: ( 1, 1.00195 )
// PRINTS: -1.25
// PRINTS: ( 1, 1, 0 )
// PRINTS: ( -1, 7.17465e-43 )
// PRINTS: 1.07479e+09
memref.global "private" @tiny : memref<2xbf16> = dense<[1.0e-30, -1.0e-30]>
memref.global "private" @least : memref<f16> = dense<0x0001>
memref.global "private" @ties : memref<2xf32> = dense<[1.00048828125, 1.00146484375]>
memref.global "private" @exponents : memref<2xi64> = dense<[9007199254740993, -140]>
memref.global "private" @past_a_tie : memref<i32> = dense<0x40080001>

func.func @main() {
  %c0 = arith.constant 0 : index
  // 9 * 29, 3 * 683 and 1.5 * 6144 each lie halfway between two values of their type.
  %tiny_buffer = memref.get_global @tiny : memref<2xbf16>
  %tiny = vector.load %tiny_buffer[%c0] : memref<2xbf16>, vector<2xbf16>
  %b9 = arith.constant dense<9.0> : vector<2xbf16>
  %b29 = arith.constant dense<29.0> : vector<2xbf16>
  %in_bf16 = vector.fma %b9, %b29, %tiny : vector<2xbf16>
  vector.print %in_bf16 : vector<2xbf16>
  %least_buffer = memref.get_global @least : memref<f16>
  %least = memref.load %least_buffer[] : memref<f16>
  %h3 = arith.constant 3.0 : f16
  %h683 = arith.constant 683.0 : f16
  %in_f16 = math.fma %h3, %h683, %least : f16
  vector.print %in_f16 : f16
  %scale = arith.constant 256.0 : f16
  %scaled = arith.mulf %least, %scale : f16
  %addend = arith.truncf %scaled : f16 to f8E5M2
  %q1 = arith.constant 1.5 : f8E5M2
  %q6 = arith.constant 6144.0 : f8E5M2
  %in_f8 = math.fma %q1, %q6, %addend : f8E5M2
  vector.print %in_f8 : f8E5M2

  %ties_buffer = memref.get_global @ties : memref<2xf32>
  %ties = vector.load %ties_buffer[%c0] : memref<2xf32>, vector<2xf32>
  %in_tf32 = arith.truncf %ties : vector<2xf32> to vector<2xtf32>
  %widened = arith.extf %in_tf32 : vector<2xtf32> to vector<2xf32>
  vector.print %widened : vector<2xf32>
  %first = vector.extract %in_tf32[0] : tf32 from vector<2xtf32>
  %factor = arith.constant -1.25 : tf32
  %product = arith.mulf %first, %factor : tf32
  %negative = arith.extf %product : tf32 to f32
  vector.print %negative : f32

  %above_one = vector.extract %ties[0] : f32 from vector<2xf32>
  %below_one = arith.extf %least : f16 to f32
  %unsigned = arith.fptoui %above_one : f32 to i1
  %signed = arith.fptosi %negative : f32 to i1
  %none = arith.fptoui %below_one : f32 to i1
  %bits = vector.from_elements %unsigned, %signed, %none : vector<3xi1>
  vector.print %bits : vector<3xi1>

  %exponents_buffer = memref.get_global @exponents : memref<2xi64>
  %exponents = vector.load %exponents_buffer[%c0] : memref<2xi64>, vector<2xi64>
  %bases = arith.constant dense<[-1.0, 2.0]> : vector<2xf32>
  %powers = math.fpowi %bases, %exponents : vector<2xf32>, vector<2xi64>
  vector.print %powers : vector<2xf32>

  %integer_buffer = memref.get_global @past_a_tie : memref<i32>
  %integer = memref.load %integer_buffer[] : memref<i32>
  %converted = arith.sitofp %integer : i32 to tf32
  vector.print %converted : tf32
  return
}
