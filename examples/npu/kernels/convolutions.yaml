# The NPU does 16 multiply-adds in the time of one on the CPU, and takes 500 to start.
- op: npu_conv
  doc: A conv of an NHWC image with filters that are stored as [filter, row, column, channel], clamped.
  inputs: [x, w, bias]
  attributes: &window
    strides: { type: sizes, default: [1, 1] }
    pads: { type: sizes, default: [0, 0, 0, 0] }
    low: { type: float, default: -inf }
    high: { type: float, default: inf }
  require:
    - { that: dtype(x) == f32 and rank(x) == 4 and rank(w) == 4, otherwise: it takes f32 images }
  body: |
    filters = transpose(w, perm=[0, 3, 1, 2])
    sums = conv(transpose(x, perm=[0, 3, 1, 2]), filters, bias, strides=strides, pads=pads)
    transpose(min(max(sums, low), high), perm=[0, 2, 3, 1])
  kernel:
    memory: sram
    formats: &images
      x: { pad_to: [1, 1, 1, 16] }
      out: { pad_to: [1, 1, 1, 16] }
    cost: 500 + size(out) * size(w) / shape(w)[0] / 8
    c:
      file: ./convolutions.c
      function: npu_conv
      arguments: [x, shape(x), w, shape(w), bias, out, shape(out), strides, pads, low, high]

- op: npu_depthwise
  doc: A conv of each channel with its own filter, which is stored as [1, row, column, channel], clamped.
  inputs: [x, w, bias]
  attributes: *window
  require:
    - { that: dtype(x) == f32 and rank(x) == 4 and rank(w) == 4, otherwise: it takes f32 images }
    - { that: "shape(w)[3] == shape(x)[3]", otherwise: it takes one filter for each channel }
  body: |
    filters = transpose(w, perm=[3, 0, 1, 2])
    sums = conv(transpose(x, perm=[0, 3, 1, 2]), filters, bias, strides=strides, pads=pads, group=shape(x)[3])
    transpose(min(max(sums, low), high), perm=[0, 2, 3, 1])
  kernel:
    memory: sram
    formats: *images
    cost: 500 + size(out) * size(w) / shape(w)[3] / 8
    c:
      file: ./convolutions.c
      function: npu_depthwise
      arguments: [x, shape(x), w, shape(w), bias, out, shape(out), strides, pads, low, high]
