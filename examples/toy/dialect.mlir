// toy.double takes a float, or a tensor of them, and gives twice that.
irdl.dialect @toy {
  irdl.operation @double {
    %same = irdl.any
    irdl.operands(value: %same)
    irdl.results(twice: %same)
  }
}
