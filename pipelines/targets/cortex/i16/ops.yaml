# Layers of 16-bit activations, 8-bit weights and 64-bit biases. Costs are in instructions of a Cortex-M4.

- op: cortex_scales_i16
  doc: >-
    For each channel, the top 16 bits of its multiplier and the bits to shift right by, as `rescale_i64` takes them.
    The multiplier must not be negative, and the shift must be from -31 to 14.
  inputs: [multiplier, shift]
  require:
    - that: dtype(multiplier) == i32 and dtype(shift) in [i8, i32] and shape(shift) == shape(multiplier)
      otherwise: it takes an i32 multiplier, and an i8 or i32 shift of the same shape
  body: |
    top = shift_right(add(min(reshape(multiplier, shape=[-1, 1]), 2147418112), 32768), 16)
    concat(top, sub(14, cast(reshape(shift, shape=[-1, 1]), to=i32)), axis=1)

- op: cortex_layer_i16
  doc: What both kernels compute, for filters of `[channels, depth, rows, columns]`.
  inputs: [x, w, bias, scales]
  attributes:
    strides: &strides { type: sizes, default: [1, 1], doc: "The step down, and across." }
    dilations: &dilations { type: sizes, default: [1, 1], doc: The spacing of the window's taps. }
    pads: &pads { type: sizes, default: [0, 0, 0, 0], doc: "The padding above, left, below and right." }
    low: &low { type: int, default: -32768, doc: The least result. }
    high: &high { type: int, default: 32767, doc: The greatest result. }
  require:
    - &images { that: dtype(x) == i16 and rank(x) == 4 and size(x) > 0, otherwise: it takes i16 images }
    - &channels
      that: dtype(bias) == i64 and rank(bias) == 1 and dtype(scales) == i32 and shape(scales) == [size(bias), 2]
      otherwise: it takes an i64 bias and two i32 scales for each filter
    - { that: dtype(w) == i8 and rank(w) == 4 and size(w) > 0, otherwise: it takes i8 filters }
  body: |
    multiplier = reshape(shift_left(cortex_column(scales, index=0), 16), shape=[-1, 1, 1])
    shift = reshape(sub(14, cortex_column(scales, index=1)), shape=[-1, 1, 1])
    y = fixed_conv(transpose(x, perm=[0, 3, 1, 2]), w, bias, multiplier, shift,
      strides=strides, dilations=dilations, pads=pads, group=shape(x)[3] / shape(w)[1], low=low, high=high)
    transpose(y, perm=[0, 2, 3, 1])

- op: cortex_blocks_i16
  doc: A matrix of `[filters, terms]`, padded with zeros, in the blocks of four by eight that `cortex_conv_i16` reads.
  inputs: [w]
  require:
    - { that: dtype(w) == i8 and rank(w) == 2, otherwise: it takes an i8 matrix }
  body: |
    padded = pad(w, pads=[0, 0, -shape(w)[0] % 4, -shape(w)[1] % 8])
    transpose(reshape(padded, shape=[shape(padded)[0] / 4, 4, -1, 8]), perm=[0, 2, 1, 3])

- op: cortex_conv_i16
  doc: A conv of NHWC images. `w` is from `cortex_blocks_i16`, and `scales` from `cortex_scales_i16`.
  inputs: [x, w, bias, scales]
  attributes: &attributes
    taps: { type: sizes, default: [1, 1], doc: The rows and columns of the window. }
    strides: *strides
    dilations: *dilations
    pads: *pads
    low: *low
    high: *high
  require:
    - *images
    - *channels
    - &bounds { that: -32768 <= low and low <= high and high <= 32767, otherwise: the bounds must fit an i16 }
    - that: >-
        dtype(w) == i8 and rank(w) == 4 and shape(w) == [int((size(bias) + 3) / 4), shape(w)[1], 4, 8]
        and len(taps) == 2 and shape(w)[1] == int((product(taps) * shape(x)[3] + 7) / 8)
      otherwise: it takes blocks of i8 to match
  body: |
    padded = reshape(transpose(w, perm=[0, 2, 1, 3]), shape=[4 * shape(w)[0], -1])
    rows = slice(padded, starts=[0, 0], ends=[size(bias), product(taps) * shape(x)[3]], axes=[0, 1])
    cortex_layer_i16(x, transpose(reshape(rows, shape=[size(bias)] + taps + [-1]), perm=[0, 3, 1, 2]), bias, scales,
      strides=strides, dilations=dilations, pads=pads, low=low, high=high)
  kernel:
    formats:
      w: { align: 4 }
    scratch: 16 * shape(w)[1]
    cost: 20 + size(out) / shape(out)[3] * (20 + 20 * shape(w)[1] + 1.8 * size(w)) + 32 * size(out)
    grains: [1, 1, 1, 0]
    overlap: &overlap { over: x, order: either, when: "size(out) > shape(out)[3]" }
    c:
      file: ./conv.c
      function: cortex_conv_i16
      arguments:
        [x, w, bias, scales, out, scratch,
         &geometry "[shape(x)[0], shape(x)[2], 2 * shape(x)[3], shape(out)[2], pads[1]] + taps + strides + dilations",
         size(bias), "shape(w)[1]", low, high, is_backward]
      variables: &rows ["shape(x)[1]", "shape(out)[1]", "pads[0]"]

- op: cortex_taps_i16
  doc: Filters of `[channels, 1, rows, columns]`, padded with zeros, in the order that `cortex_depthwise_i16` reads them.
  inputs: [w]
  require:
    - { that: dtype(w) == i8 and rank(w) == 4, otherwise: it takes i8 filters }
  body: |
    padded = pad(reshape(w, shape=[shape(w)[0], -1]), pads=[0, 0, -shape(w)[0] % 4, 0])
    transpose(reshape(padded, shape=[shape(padded)[0] / 4, 4, -1]), perm=[0, 2, 1])

- op: cortex_depthwise_i16
  doc: >-
    A conv of each channel of NHWC images with its own filter. `w` is from `cortex_taps_i16`, and `scales` from
    `cortex_scales_i16`.
  inputs: [x, w, bias, scales]
  attributes: *attributes
  require:
    - *images
    - *channels
    - *bounds
    - that: >-
        dtype(w) == i8 and len(taps) == 2 and product(taps) <= 256 and size(bias) == shape(x)[3]
        and shape(w) == [int((size(bias) + 3) / 4), product(taps), 4]
      otherwise: it takes a packed filter of at most 256 taps for each channel
  body: |
    padded = reshape(transpose(w, perm=[0, 2, 1]), shape=[-1, 1] + taps)
    cortex_layer_i16(x, slice(padded, starts=[0], ends=[size(bias)], axes=[0]), bias, scales,
      strides=strides, dilations=dilations, pads=pads, low=low, high=high)
  kernel:
    # An address for each tap, with room for a desktop's.
    scratch: 8 * product(taps)
    cost: 20 + size(out) / shape(out)[3] * (20 + 10 * product(taps)) + size(out) * (20 + 3 * product(taps))
    grains: [1, 1, 1, 0]
    overlap: *overlap
    c:
      file: ./depthwise.c
      function: cortex_depthwise_i16
      arguments: [x, w, bias, scales, out, scratch, *geometry, low, high, is_backward]
      variables: *rows
