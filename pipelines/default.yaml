doc: Rewrites, fuses, works in place, schedules and packs. It splits nothing, and adds no arithmetic.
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
