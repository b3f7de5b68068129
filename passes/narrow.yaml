doc: >
  Where only disjoint slices of a result are read, as of a packed query, key and value, computes each on its own
  from a slice of the weights. Each slice then has a lifetime of its own.
engine: narrow
