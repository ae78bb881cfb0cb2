// Each of two casts in a row loses what it should.
// PRINTS: ( 18446744073709551592, 232 )
// PRINTS: 1152921504606846976
func.func @cut(%x: index) -> vector<2xindex> {
  %signed = arith.index_cast %x : index to i8
  %unsigned = arith.index_castui %x : index to i8
  %a = arith.index_cast %signed : i8 to index
  %b = arith.index_castui %unsigned : i8 to index
  %both = vector.from_elements %a, %b : vector<2xindex>
  return %both : vector<2xindex>
}

func.func @round_twice(%x: i64) -> i64 {
  %double = arith.sitofp %x : i64 to f64
  %single = arith.truncf %double : f64 to f32
  %back = arith.fptosi %single : f32 to i64
  return %back : i64
}

memref.global "private" @inputs : memref<2xi64> = dense<[1000, 1152921573326323713]>

func.func @main() {
  %inputs = memref.get_global @inputs : memref<2xi64>
  %first = affine.load %inputs[0] : memref<2xi64>
  %one = arith.constant 1 : index
  %number = arith.index_cast %first : i64 to index
  %index = arith.maxsi %number, %one : index
  %cut = call @cut(%index) : (index) -> vector<2xindex>
  vector.print %cut : vector<2xindex>
  %past_a_tie = affine.load %inputs[1] : memref<2xi64>
  %rounded = call @round_twice(%past_a_tie) : (i64) -> i64
  vector.print %rounded : i64
  return
}
