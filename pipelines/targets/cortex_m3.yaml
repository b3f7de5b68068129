doc: An Arm Cortex-M3, with kernels for quantized layers. The other Cortex-M targets extend it.
alignment: 4
narrow_integers: true
stack: 512B
graph_code: 768B
step_code: 160B
kernel_code: 1200B
# The unit is one instruction. The kernels' own costs are those of a Cortex-M4.
costs: { kernel: 1.7, operation: 2, step: 20, byte: 0.5, cache: 0, lanes: 1, least_run: 0 }

ops:
  - ./cortex/scales.yaml
  - ./cortex/convolutions.yaml
  - ./cortex/dense.yaml
  - ./cortex/add.yaml
  - ./cortex/pools.yaml
  - ./cortex/i16/ops.yaml
rules:
  - ./cortex/rules.yaml
  - ./cortex/i16/rules.yaml
edits:
  # ONNX quantizes with float scales, which must become fixed-point factors before the kernels can take its layers.
  - { before: simplify, insert: [fixed_point, ./cortex/sequences.yaml, fold_factors: { engine: fold }] }
  - { before: fit, insert: [./cortex/streaming.yaml] }
