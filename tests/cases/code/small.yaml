doc: A machine whose code memory holds `memory` bytes.
parameters:
  memory: 1000
target: { graph_code: 100, step_code: 10, code_memory: $memory }
passes: [inline, inplace, schedule, lower, pack: { align: 4 }]
