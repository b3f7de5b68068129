doc: Keeps the program's order and its calls, and lowers it to four tiles.
target: ./four_tiles.yaml
ops: [./ops.yaml]
parameters:
  creator: 1
  linear: 1
passes:
  - inplace: { effort: 0, priorities: { neg: 0, relu: 0 } }
  - lower: { methods: { creator: $creator, linear: $linear } }
  - pack
