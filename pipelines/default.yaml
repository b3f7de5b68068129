doc: Rewrites, fuses, works in place, schedules and packs. It splits nothing, and adds no arithmetic, except that a matmul with several readers may be repeated inside a sum.
passes:
  - inline
  - fold
  - simplify
  - narrow
  - fuse
  - inplace
  - schedule
  - lower
  - pack
