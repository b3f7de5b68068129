doc: >
  Joins elementwise ops, reductions along one set of axes, and the matmul or conv before them into kernels that
  hold no intermediate.
engine: fuse
