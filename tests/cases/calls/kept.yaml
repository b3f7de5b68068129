doc: Plans each function on its own, and lowers its calls with their copies.
parameters:
  writable: true
  reuse: 50
passes:
  - inplace: { effort: 0 }
  - schedule
  - lower: { require_parallel_writable: $writable, methods: { post_ir_aliasing: $reuse } }
  - pack: { align: 4 }
