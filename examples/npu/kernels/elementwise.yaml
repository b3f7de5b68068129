op: npu_add
doc: The sum of two NHWC images of one shape, raised to at least `low`.
inputs: [a, b]
attributes:
  low: { type: float, default: -inf }
require:
  - { that: dtype(a) == f32 and rank(a) == 4 and shape(a) == shape(b), otherwise: it takes two f32 images of one shape }
body: max(add(a, b), low)
variants: [{ over: a }, { over: b }]
kernel:
  memory: sram
  formats:
    a: { pad_to: [1, 1, 1, 16] }
    b: { pad_to: [1, 1, 1, 16] }
    out: { pad_to: [1, 1, 1, 16] }
  cost: 500 + size(out) / 16
  c:
    file: ./elementwise.c
    function: npu_add
    arguments: [a, b, out, shape(out), low]
