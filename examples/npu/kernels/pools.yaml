op: npu_max_pool
doc: A max pool of an NHWC image.
inputs: [x]
attributes:
  kernel_shape: { type: sizes }
  strides: { type: sizes, default: [1, 1] }
  pads: { type: sizes, default: [0, 0, 0, 0] }
require:
  - { that: dtype(x) == f32 and rank(x) == 4, otherwise: it takes f32 images }
body: |
  pooled = max_pool(transpose(x, perm=[0, 3, 1, 2]), kernel_shape=kernel_shape, strides=strides, pads=pads)
  transpose(pooled, perm=[0, 2, 3, 1])
kernel:
  memory: sram
  formats:
    x: { pad_to: [1, 1, 1, 16] }
    out: { pad_to: [1, 1, 1, 16] }
  cost: 500 + size(out) * product(kernel_shape) / 16
  c:
    file: ./pools.c
    function: npu_max_pool
    arguments: [x, shape(x), out, shape(out), kernel_shape, strides, pads]
