doc: Keeps the program as it is written, and lowers it to two devices of two tiles.
target: { devices: 2, tiles: 2, alignment: 4 }
ops: [../layouts/ops.yaml]
passes:
  - inplace: { effort: 0 }
  - lower
  - pack
