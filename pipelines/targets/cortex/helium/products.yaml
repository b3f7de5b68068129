# Costs are in instructions.

- op: helium_dense
  doc: >-
    The product of the last axis of `x` with some filters, requantized. On NHWC images, that is a 1x1 conv. `w` is from
    `helium_tiles`, and `table` from `helium_table`.
  inputs: [x, w, table]
  attributes:
    filters: &filters { type: size, default: "4 * shape(w)[0]", doc: "How many filters there are, without the padding." }
    w_zero: &w_zero { type: int, default: 0, doc: The zero point of `w`. }
    to: { type: dtype, default: i8, doc: "The result's element type, which is i8 or i16." }
    zero: &zero { type: int, default: 0, doc: The result's zero point. }
    low: &low { type: int, default: -128, doc: The least result. }
    high: &high { type: int, default: 127, doc: The greatest result. }
    shifts_right: &shifts_right
      type: bool
      default: false
      doc: A promise that each channel has a shift below 0 or a multiplier of 0, which allows faster code.
  require:
    - { that: dtype(x) == i8 and rank(x) >= 2 and size(x) > 0, otherwise: it takes rows of i8 }
    - that: dtype(w) == i8 and shape(w) == [shape(w)[0], int((shape(x)[-1] + 15) / 16), 4, 16]
      otherwise: it takes tiles of i8 to match
    - &table { that: "dtype(table) == i32 and shape(table) == [shape(w)[0], 3, 4]", otherwise: it takes a table to match }
    - &extents
      that: shape(w)[0] == int((filters + 3) / 4) and 0 < filters and filters < 65536 and shape(w)[1] <= 4096
      otherwise: it takes a tile for each 4 filters, fewer than 65,536 filters, and at most that many terms
    - &w_byte { that: -128 <= w_zero and w_zero <= 127, otherwise: the zero point of `w` must be a byte }
    - that: >-
        if to == i8 then -128 <= min(zero, low) and low <= high and max(zero, high) <= 127
        else to == i16 and [zero, low, high] == [0, -32768, 32767]
      otherwise: it gives i8 with bounds and a zero point that are bytes, or i16 with neither
  body: |
    sums = matmul(x, transpose(helium_untiled(w, shape=[filters, shape(x)[-1]])), zero_points=[0, w_zero])
    helium_requantize(sums, table, to=to, zero=zero, low=low, high=high)
  kernel:
    cost: >-
      20 + int(size(out) / filters / 2) * (20 + shape(w)[0] * (20 + 14 * shape(w)[1]))
      + size(out) / filters % 2 * shape(w)[0] * (13 + 9.3 * shape(w)[1])
    grains: "[1 for _ in shape(x)[1:]] + [0]"
    # It reads two rows until it has written both of their results, and they may lie in different bands.
    overlap:
      over: x
      order: either
      lead: max(2 * filters, size(out) - size(x) + 2 * shape(x)[-1])
      when: to == i8 and size(out) > filters
    c:
      file: ./dense.c
      function: helium_dense
      arguments: [x, w, table, out, size(out) / filters, "shape(x)[-1]", filters, if to == i8 then 1 else 2,
                  w_zero, zero, low, high, shifts_right, is_backward]

- op: helium_conv
  doc: >-
    A conv of NHWC images. `w` is from `helium_tiles`, of filters that have their channels last. `table` is from
    `helium_table`.
  inputs: [x, w, table]
  attributes:
    filters: *filters
    taps: { type: sizes, default: [1, 1], doc: The rows and columns of the window. }
    strides: { type: sizes, default: [1, 1], doc: "The step down, and across." }
    dilations: { type: sizes, default: [1, 1], doc: The spacing of the window's taps. }
    pads: { type: sizes, default: [0, 0, 0, 0], doc: "The padding above, left, below and right." }
    x_zero: { type: int, default: 0, doc: The zero point of `x`. The table's biases are less its share. }
    w_zero: *w_zero
    zero: *zero
    low: *low
    high: *high
    shifts_right: *shifts_right
  require:
    - { that: dtype(x) == i8 and rank(x) == 4 and size(x) > 0 and size(x) < 16777216, otherwise: it takes i8 images below 16 MiB }
    - that: >-
        dtype(w) == i8 and shape(w) == [shape(w)[0], shape(w)[1], 4, 16]
        and len(taps) == 2 and shape(w)[1] == int((product(taps) * shape(x)[3] + 15) / 16)
      otherwise: it takes tiles of i8 to match
    - *table
    - *extents
    - *w_byte
    - that: -128 <= min(x_zero, zero, low) and low <= high and max(x_zero, zero, high) <= 127
      otherwise: the zero points and the bounds must be bytes
  body: |
    rows = helium_untiled(w, shape=[filters, product(taps) * shape(x)[3]])
    helium_conv_layer(x, transpose(reshape(rows, shape=[filters] + taps + [-1]), perm=[0, 3, 1, 2]), table,
      strides=strides, dilations=dilations, pads=pads, x_zero=x_zero, w_zero=w_zero, zero=zero, low=low, high=high)
  kernel:
    scratch: 32 * (shape(w)[1] + 1)
    # The lines are for copying the windows, for those at the borders, for the pairs of pixels, and for an odd one.
    cost: >-
      20 + size(out) / filters * (20 + 2 * taps[0] * int((taps[1] * shape(x)[3] + 15) / 16))
      + (35 + 2 * shape(w)[1]) * shape(x)[0] * sum([pads[i] / strides[i % 2] * shape(out)[2 - i % 2] for i in range(4)])
      + int(size(out) / filters / 2) * shape(w)[0] * (20 + 14.3 * shape(w)[1])
      + size(out) / filters % 2 * shape(w)[0] * (13 + 9.3 * shape(w)[1])
    grains: [1, 1, 1, 0]
    # Both pixels of a pair are copied before either is written.
    overlap: { over: x, order: either, when: size(out) > filters }
    c:
      file: ./conv.c
      function: helium_conv
      arguments: [x, w, table, out, scratch, shape(x), shape(out), taps, strides, dilations, pads, x_zero,
                  w_zero, zero, low, high, shifts_right, is_backward]

- op: helium_row_sums
  doc: The products of each row of `x` with filters of its own, as i32. Each `w[row]` is from `helium_tiles`.
  inputs: [x, w]
  require:
    - { that: dtype(x) == i8 and rank(x) == 2 and size(x) > 0, otherwise: it takes an i8 matrix }
    - that: dtype(w) == i8 and shape(w) == [shape(x)[0], shape(w)[1], int((shape(x)[1] + 15) / 16), 4, 16]
      otherwise: it takes tiles of i8 for each row
  body: |
    padded = reshape(transpose(w, perm=[0, 2, 4, 1, 3]), shape=[shape(x)[0], 16 * shape(w)[2], -1])
    sums = matmul(reshape(x, shape=[shape(x)[0], 1, shape(x)[1]]),
      slice(padded, starts=[0], ends=[shape(x)[1]], axes=[1]), zero_points=[0, 0])
    reshape(sums, shape=[shape(x)[0], -1])
  kernel:
    cost: shape(w)[0] * shape(w)[1] * (14 + 10 * shape(w)[2])
    grains: [1, 0]
    c:
      file: ./dense.c
      function: helium_row_sums
      arguments: [x, w, out, "shape(x)[0]", "shape(x)[1]", "shape(w)[1]"]
