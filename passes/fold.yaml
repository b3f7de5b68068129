doc: Computes the ops whose operands are all constants. It never reads a weight.
engine: fold
