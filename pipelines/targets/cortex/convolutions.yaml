# Costs are in instructions of a Cortex-M4.

- op: cortex_conv_layer
  doc: What both kernels compute, for filters of `[channels, depth, rows, columns]`.
  inputs: [x, w, channels]
  attributes:
    strides: &strides { type: sizes, default: [1, 1], doc: "The step down, and across." }
    dilations: &dilations { type: sizes, default: [1, 1], doc: The spacing of the window's taps. }
    pads: &pads { type: sizes, default: [0, 0, 0, 0], doc: "The padding above, left, below and right." }
    group: &group { type: size, default: 1, doc: How many groups the channels form. }
    x_zero: &x_zero { type: int, default: 0, doc: The zero point of `x`. }
    w_zero: &w_zero { type: int, default: 0, doc: The zero point of the filters. }
    zero: &zero { type: int, default: 0, doc: The result's zero point. }
    low: &low { type: int, default: -128, doc: The least result. }
    high: &high { type: int, default: 127, doc: The greatest result. }
    encoded: &encoded { type: bool, default: false, doc: "Whether the scales are encoded, as by `cortex_scales`." }
  require:
    - &images { that: dtype(x) == i8 and rank(x) == 4 and size(x) > 0, otherwise: it takes i8 images }
    - that: dtype(w) == i8 and rank(w) == 4 and dtype(channels) == i32 and shape(channels) == [shape(w)[0], 3]
      otherwise: it takes i8 filters, and three i32 for each
  body: |
    sums = conv(transpose(x, perm=[0, 3, 1, 2]), w,
      strides=strides, dilations=dilations, pads=pads, group=group, zero_points=[x_zero, w_zero])
    bias = add(cortex_column(channels, index=0), cortex_zero_share(w, x_zero=x_zero, w_zero=w_zero))
    cortex_requantize(add(transpose(sums, perm=[0, 2, 3, 1]), bias), channels,
      encoded=encoded, zero=zero, low=low, high=high)

- op: cortex_conv
  doc: >-
    A conv of NHWC images. Each row of `w` is a filter, with its channels last. `channels` is from `cortex_channels`.
  inputs: [x, w, channels]
  attributes:
    taps: &taps { type: sizes, default: [1, 1], doc: The rows and columns of the window. }
    strides: *strides
    dilations: *dilations
    pads: *pads
    group: *group
    x_zero: *x_zero
    w_zero: *w_zero
    zero: *zero
    low: *low
    high: *high
    encoded: *encoded
    by_rows:
      type: bool
      default: >-
        rank(w) == 2 and len(taps) == 2 and taps[0] > 1 and shape(w)[1] % (4 * taps[0]) == 0
        and shape(w)[1] >= 128 * taps[0] and 2 * shape(w)[0] / max(group, 1) + shape(w)[1] / taps[0] < 0.75 * shape(w)[1]
      doc: Whether it takes one row of the window at a time, which needs less scratch and a little more time.
  require:
    - *images
    - that: >-
        dtype(w) == i8 and rank(w) == 2 and size(w) > 0
        and dtype(channels) == i32 and shape(channels) == [shape(w)[0], 3]
      otherwise: it takes an i8 matrix of filters, and three i32 for each
    - &bytes
      that: -128 <= min(x_zero, w_zero, zero, low) and low <= high and max(x_zero, w_zero, zero, high) <= 127
      otherwise: the zero points and the bounds must be bytes
    - that: not by_rows or shape(w)[1] % (4 * taps[0]) == 0
      otherwise: a row of the window must have a multiple of 4 terms
  body: |
    filters = transpose(reshape(w, shape=shape(w)[:1] + taps + [-1]), perm=[0, 3, 1, 2])
    cortex_conv_layer(x, filters, channels, strides=strides, dilations=dilations, pads=pads, group=group,
      x_zero=x_zero, w_zero=w_zero, zero=zero, low=low, high=high, encoded=encoded)
  kernel:
    formats:
      w: { pad_to: [1, 4], align: 4 }
    scratch: >-
      if by_rows then 8 * shape(w)[1] / taps[0] + 16 * shape(w)[0] / group
      else 32 * int((shape(w)[1] + 3) / 4)
    # Each four pixels, and then the rest, take one pass over the filters.
    # The lines are for gathering the windows, for those at the borders, for the products, and for reading the filters
    # once for each four pixels.
    cost: >-
      20 + size(out) / shape(out)[3] * group * (13 + shape(w)[1] * (if shape(w)[1] / taps[0] % 4 == 0 then 1.1 else 5.8))
      + 7 * product(taps) * shape(x)[0] * sum([pads[i] / strides[i % 2] * shape(out)[2 - i % 2] for i in range(4)])
      + size(out) * (6 + 0.5 * shape(w)[1])
      + int((size(out) / shape(out)[3] + 3) / 4) * shape(w)[0] * (14 + 1.3 * shape(w)[1])
    grains: [1, 1, 1, 0]
    # Four pixels are gathered before any of them is written, but only for one group at a time.
    overlap: { over: x, order: either, when: "group == 1 and size(out) > shape(out)[3]" }
    c:
      file: ./conv.c
      function: cortex_conv
      arguments:
        [x, w, channels, out, scratch,
         &geometry "[shape(x)[0], shape(x)[2], shape(x)[3], shape(out)[2], pads[1]] + taps + strides + dilations",
         "shape(w)[0]", group, "if by_rows then taps[0] else 1", "taps + strides + pads == [1, 1, 1, 1, 0, 0, 0, 0]",
         "size(out) / shape(out)[3] % 4", x_zero, w_zero, zero, low, high, encoded, is_backward]
      variables: &rows ["shape(x)[1]", "shape(out)[1]", "pads[0]"]

- op: cortex_depthwise_filters
  doc: Filters of `[channels, 1, rows, columns]` in the order that `cortex_depthwise` reads them, as i16 less their zero point.
  inputs: [w]
  attributes:
    w_zero: *w_zero
  require:
    - { that: dtype(w) == i8 and rank(w) == 4, otherwise: it takes i8 filters }
  body: |
    flat = cast(centered(reshape(w, shape=[shape(w)[0], -1]), zero=w_zero), to=i16)
    padded = pad(flat, pads=[0, 0, -shape(flat)[0] % 4, shape(flat)[1] % 2])
    transpose(reshape(padded, shape=[shape(padded)[0] / 4, 4, -1, 2]), perm=[0, 2, 1, 3])

- op: cortex_depthwise
  doc: >-
    A conv of each channel of NHWC images with its own filter. `w` is from `cortex_depthwise_filters`, and `channels`
    from `cortex_channels`.
  inputs: [x, w, channels]
  attributes:
    taps: *taps
    strides: *strides
    dilations: *dilations
    pads: *pads
    x_zero: *x_zero
    w_zero: *w_zero
    zero: *zero
    low: *low
    high: *high
    encoded: *encoded
  require:
    - *images
    - that: >-
        dtype(w) == i16 and rank(w) == 4 and shape(w) == [int((shape(x)[3] + 3) / 4), int((product(taps) + 1) / 2), 4, 2]
        and dtype(channels) == i32 and shape(channels) == [shape(x)[3], 3]
      otherwise: it takes packed filters, and three i32 for each channel
    - *bytes
  body: |
    padded = reshape(transpose(w, perm=[0, 2, 1, 3]), shape=[4 * shape(w)[0], -1])
    flat = slice(padded, starts=[0, 0], ends=[shape(x)[3], product(taps)], axes=[0, 1])
    filters = reshape(cast(centered(flat, zero=-w_zero), to=i8), shape=[-1, 1] + taps)
    cortex_conv_layer(x, filters, channels, strides=strides, dilations=dilations, pads=pads, group=shape(x)[3],
      x_zero=x_zero, w_zero=w_zero, zero=zero, low=low, high=high, encoded=encoded)
  kernel:
    formats:
      w: { align: 4 }
    # An address for each tap, with room for a desktop's, and a pixel of padding.
    scratch: 8 * product(taps) + (if sum(pads) > 0 then 4 * shape(w)[0] else 0)
    cost: >-
      20 + shape(x)[3] + 23 * size(out) / shape(x)[3] + size(out) * (9.2 + 1.95 * product(taps))
      + 9 * product(taps) * shape(x)[0] * sum([pads[i] / strides[i % 2] * shape(out)[2 - i % 2] for i in range(4)])
    grains: [1, 1, 1, 0]
    overlap: { over: x, order: either, when: "size(out) > shape(out)[3]" }
    c:
      file: ./depthwise.c
      function: cortex_depthwise
      arguments: [x, w, channels, out, scratch, *geometry, x_zero, zero, low, high, encoded, is_backward]
      variables: *rows
