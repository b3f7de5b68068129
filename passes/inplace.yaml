doc: Chooses views, writes in place, and the forms that its rules add, for the smallest arena.
engine: inplace
priority: 10
priorities:
  transpose: 100 # A copy would be a strided one.
  cut: 100
  join: 30 # A piece belongs in its whole, even if it could go over its operand.
  pad: 1 # It moves its operand to strides that suit few kernels.
rules:
  - ./rules/memory.yaml
