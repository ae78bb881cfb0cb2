// Copies between two strided views in a device's memory.
!view = memref<${SHAPE}i${BITS}, strided<[${STRIDES}], offset: ?>>
func.func @copy(%to: !view, %from: !view) attributes {lockstep.distinct_arguments} {
  memref.copy %from, %to : !view to !view
  return
}
