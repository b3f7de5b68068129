# A pipeline: the passes that take a graph to a program. `tuck list passes` says what each does.
doc: The built-in passes, and this project's rules.
passes:
  - fold
  - ../passes/algebra.yaml # A path is relative to the file that names it.
  - simplify
  - fuse
  - inplace # A pass takes options, as in `inplace: { priorities: { relu: 0 } }`.
  - schedule
  - lower
  - pack
