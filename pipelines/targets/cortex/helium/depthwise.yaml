# Costs are in instructions.

- op: helium_depthwise
  doc: >-
    A conv of each channel of NHWC images with its own filters. `w` is from `helium_taps`, and `table` from
    `helium_table`, with a spread of 4.
  inputs: [x, w, table]
  attributes:
    taps: &taps { type: sizes, default: [1, 1], doc: The rows and columns of the window. }
    strides: &strides { type: sizes, default: [1, 1], doc: "The step down, and across." }
    dilations: &dilations { type: sizes, default: [1, 1], doc: The spacing of the window's taps. }
    pads: &pads { type: sizes, default: [0, 0, 0, 0], doc: "The padding above, left, below and right." }
    depth_multiplier: { type: size, default: 1, doc: How many filters each channel has. }
    x_zero: &x_zero { type: int, default: 0, doc: The zero point of `x`. The table's biases are less its share. }
    zero: &zero { type: int, default: 0, doc: The result's zero point. }
    low: &low { type: int, default: -128, doc: The least result. }
    high: &high { type: int, default: 127, doc: The greatest result. }
    shifts_right: &shifts_right
      type: bool
      default: false
      doc: A promise that each channel has a shift below 0 or a multiplier of 0, which allows faster code.
  require:
    - &images
      that: dtype(x) == i8 and rank(x) == 4 and size(x) > 0 and shape(x)[3] < 65536
      otherwise: it takes i8 images of fewer than 65,536 channels
    - that: depth_multiplier in [1, 2, 4, 8, 16, 32, 64] and shape(x)[3] * depth_multiplier < 65536
      otherwise: it takes a power of two up to 64 as its depth multiplier, and gives fewer than 65,536 channels
    - { that: len(taps) == 2 and product(taps) <= 256, otherwise: "it takes up to 256 taps, whose low bytes it sums in 16 bits" }
    - that: >-
        dtype(w) == i8 and shape(w) == [shape(w)[0], shape(w)[1], 16]
        and shape(w)[:2] == [int((shape(x)[3] * depth_multiplier + 15) / 16), product(taps)]
        and dtype(table) == i32 and shape(table) == [4 * shape(w)[0], 3, 4]
      otherwise: it takes packed filters and a table to match
    - &bytes
      that: -128 <= min(x_zero, zero, low) and low <= high and max(x_zero, zero, high) <= 127
      otherwise: the zero points and the bounds must be bytes
  body: |
    padded = reshape(transpose(w, perm=[0, 2, 1]), shape=[-1, 1] + taps)
    filters = slice(padded, starts=[0], ends=[shape(x)[3] * depth_multiplier], axes=[0])
    helium_conv_layer(x, filters, table, strides=strides, dilations=dilations, pads=pads, x_zero=x_zero, spread=4,
      zero=zero, low=low, high=high)
  kernel:
    # An address for each tap, with room for a desktop's, and a pixel of padding.
    scratch: 8 * product(taps) + (if sum(pads) > 0 then shape(x)[3] else 0)
    cost: 20 + size(out) / shape(out)[3] * (10 + 9 * product(taps) + shape(w)[0] * (62 + 11 * product(taps)))
    grains: [1, 1, 1, 0]
    overlap: { over: x, order: either, when: "size(out) > shape(out)[3]" }
    c:
      file: ./depthwise.c
      function: helium_depthwise
      arguments: [x, w, table, out, scratch, shape(x), shape(out), taps, strides, dilations, pads, x_zero,
                  zero, low, high, shifts_right, is_backward]

- op: helium_depthwise_small
  doc: The same, for one filter of up to 4 by 4 taps for each channel. `w` is from `helium_windows`, and the table has a spread of 1.
  inputs: [x, w, table]
  attributes:
    taps: *taps
    strides: *strides
    dilations: *dilations
    pads: *pads
    x_zero: *x_zero
    zero: *zero
    low: *low
    high: *high
    shifts_right: *shifts_right
  require:
    - *images
    - that: len(taps) == 2 and max(taps) <= 4 and dilations[1] == 1 and strides[1] <= 4 and shape(x)[3] % 4 == 0
      otherwise: it takes up to 4 by 4 taps in adjacent columns, a step across of up to 4, and channels in fours
    - that: >-
        dtype(w) == i8 and shape(w) == [shape(x)[3], 1, 4, 4]
        and dtype(table) == i32 and shape(table) == [shape(x)[3] / 4, 3, 4]
      otherwise: it takes packed filters and a table to match
    - *bytes
  body: |
    filters = slice(transpose(w, perm=[0, 1, 3, 2]), starts=[0, 0], ends=taps, axes=[2, 3])
    helium_conv_layer(x, filters, table, strides=strides, dilations=dilations, pads=pads, x_zero=x_zero,
      zero=zero, low=low, high=high)
  kernel:
    # A strip serves up to 12 columns of steps. A wider one would save few instructions for its memory.
    scratch: 64 * ((min(shape(out)[2], 12 / strides[1]) - 1) * strides[1] + 4)
    cost: >-
      20 + size(out) * 4.7 + size(out) / shape(x)[3] * int((shape(x)[3] + 15) / 16) * strides[1] * 13
      + shape(out)[0] * shape(out)[1] * int((shape(out)[2] * strides[1] + 11) / 12) * (40 + 3.8 * shape(x)[3])
    grains: [1, 1, 1, 0]
    # It finishes a row before the next, but not a pixel.
    overlap: { over: x, order: either, when: "shape(out)[0] * shape(out)[1] > 1" }
    c:
      file: ./depthwise_small.c
      function: helium_depthwise_small
      arguments: [x, w, table, out, scratch, shape(x), shape(out), taps, strides, dilations, pads,
                  "min(shape(out)[2], 12 / strides[1])", x_zero, zero, low, high, shifts_right, is_backward]
