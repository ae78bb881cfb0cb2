// Each op of index.
func.func @f(%a: index, %b: index) -> (index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, i1, i1, i8, i16) {
  %d = index.constant 3
  %r0 = index.add %a, %b
  %r1 = index.sub %a, %b
  %r2 = index.mul %a, %b
  %r3 = index.and %a, %b
  %r4 = index.or %a, %b
  %r5 = index.xor %a, %b
  %r6 = index.mins %a, %b
  %r7 = index.maxs %a, %b
  %r8 = index.minu %a, %b
  %r9 = index.maxu %a, %b
  %r10 = index.divs %a, %d
  %r11 = index.divu %a, %d
  %r12 = index.ceildivs %a, %d
  %r13 = index.ceildivu %a, %d
  %r14 = index.floordivs %a, %d
  %r15 = index.rems %a, %d
  %r16 = index.remu %a, %d
  %r17 = index.shl %a, %d
  %r18 = index.shrs %a, %d
  %r19 = index.shru %a, %d
  %r20 = index.sizeof
  %r21 = index.cmp ult(%a, %b)
  %r22 = index.bool.constant true
  %r23 = index.casts %a : index to i8
  %r24 = index.castu %b : index to i16
  func.return %r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15, %r16, %r17, %r18, %r19, %r20, %r21, %r22, %r23, %r24 : index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, i1, i1, i8, i16
}
