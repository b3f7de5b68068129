doc: Tries each variant once, in the order that the test gives, on the graph just as it is written.
parameters:
  order: {} # Priorities by value. The highest is tried first.
  keep: false
keep: $keep
passes:
  - inplace: { values: $order, effort: 0 }
  - schedule
  - lower
  - pack: { align: 4 }
