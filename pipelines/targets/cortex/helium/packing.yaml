# How the Helium kernels' weights are stored. These ops run while compiling, or within the kernels' bodies.

- op: helium_table
  doc: >-
    The bias, the multiplier and the shift of each channel, as `i32[entries, 3, 4]`. The channels are padded to groups of
    `4 * spread`, and an entry takes every `spread`th channel of its group.
  inputs: [bias, multiplier, shift]
  attributes:
    spread: &spread { type: size, default: 1, doc: How far apart the channels of an entry are. }
  require:
    - { that: dtype(bias) == i32 and dtype(multiplier) == i32, otherwise: the bias and the multiplier must be i32 }
  body: |
    row = [1, size(bias)]
    multipliers = expand(reshape(multiplier, shape=[1, -1]), shape=row)
    shifts = expand(reshape(cast(shift, to=i32), shape=[1, -1]), shape=row)
    rows = concat(reshape(bias, shape=row), multipliers, shifts, axis=0)
    padded = pad(rows, pads=[0, 0, 0, -size(bias) % (4 * spread)])
    reshape(transpose(reshape(padded, shape=[3, -1, 4, spread]), perm=[1, 3, 0, 2]), shape=[-1, 3, 4])

- op: helium_table_row
  doc: The biases (0), the multipliers (1) or the shifts (2) of a table, in the order of the channels.
  inputs: [table]
  attributes:
    row: { type: size, doc: Which of the three. }
    channels: { type: size, doc: "How many channels there are, without the padding." }
    spread: *spread
  require:
    - &table { that: "dtype(table) == i32 and shape(table) == [shape(table)[0], 3, 4]", otherwise: it takes a table }
  body: |
    rows = reshape(transpose(reshape(table, shape=[-1, spread, 3, 4]), perm=[2, 0, 3, 1]), shape=[3, -1])
    reshape(slice(rows, starts=[row, 0], ends=[row + 1, channels], axes=[0, 1]), shape=[-1])

- op: helium_requantize
  doc: Sums whose channels come last, plus the biases of a table, requantized by its factors.
  inputs: [sums, table]
  attributes:
    spread: *spread
    to: { type: dtype, default: i8, doc: The result's element type. }
    zero: &zero { type: int, default: 0, doc: The result's zero point. }
    low: &low { type: int, default: -128, doc: The least result. }
    high: &high { type: int, default: 127, doc: The greatest result. }
  require:
    - { that: dtype(sums) == i32 and rank(sums) >= 1, otherwise: the sums must be i32 }
    - *table
  body: |
    channels = shape(sums)[-1]
    bias = helium_table_row(table, row=0, channels=channels, spread=spread)
    multiplier = helium_table_row(table, row=1, channels=channels, spread=spread)
    shift = helium_table_row(table, row=2, channels=channels, spread=spread)
    requantize(add(sums, bias), multiplier, shift, to=to, zero=zero, low=low, high=high)

- op: helium_tiles
  doc: A matrix of `[filters, terms]`, padded with zeros, in tiles of 4 filters by 16 terms.
  inputs: [w]
  body: |
    padded = pad(w, pads=[0, 0, -shape(w)[0] % 4, -shape(w)[1] % 16])
    transpose(reshape(padded, shape=[shape(padded)[0] / 4, 4, -1, 16]), perm=[0, 2, 1, 3])

- op: helium_untiled
  doc: The matrix that `helium_tiles` was given.
  inputs: [tiles]
  attributes:
    shape: { type: sizes, doc: Its shape. }
  body: |
    padded = reshape(transpose(tiles, perm=[0, 2, 1, 3]), shape=[4 * shape(tiles)[0], -1])
    slice(padded, starts=[0, 0], ends=shape, axes=[0, 1])

- op: helium_windows
  doc: Depthwise filters of up to 4 by 4 taps, each padded with zeros to one vector, column by column.
  inputs: [w]
  body: |
    padded = pad(w, pads=[0, 0, 0, 0, 0, 0, 4 - shape(w)[2], 4 - shape(w)[3]])
    transpose(padded, perm=[0, 1, 3, 2])

- op: helium_taps
  doc: Depthwise filters as `[blocks, taps, 16]`, where a block is 16 channels.
  inputs: [w]
  body: |
    padded = pad(reshape(w, shape=[shape(w)[0], -1]), pads=[0, 0, -shape(w)[0] % 16, 0])
    transpose(reshape(padded, shape=[-1, 16, shape(padded)[1]]), perm=[0, 2, 1])

- op: helium_conv_layer
  doc: What the convs compute on NHWC images, for filters of `[channels, depth, rows, columns]`.
  inputs: [x, w, table]
  attributes:
    strides: { type: sizes, default: [1, 1], doc: "The step down, and across." }
    dilations: { type: sizes, default: [1, 1], doc: The spacing of the window's taps. }
    pads: { type: sizes, default: [0, 0, 0, 0], doc: "The padding above, left, below and right." }
    x_zero: { type: int, default: 0, doc: The zero point of `x`. The table's biases are less its share. }
    w_zero: { type: int, default: 0, doc: The zero point of `w`. }
    spread: *spread
    zero: *zero
    low: *low
    high: *high
  require:
    - { that: dtype(x) == i8 and rank(x) == 4 and dtype(w) == i8 and rank(w) == 4, otherwise: it takes i8 images and filters }
    - *table
  body: |
    sums = conv(transpose(x, perm=[0, 3, 1, 2]), w, strides=strides, dilations=dilations, pads=pads,
      group=shape(x)[3] / shape(w)[1], zero_points=[x_zero, w_zero])
    uncentered = add(transpose(sums, perm=[0, 2, 3, 1]), cortex_zero_share(w, x_zero=x_zero, w_zero=w_zero))
    helium_requantize(uncentered, table, spread=spread, zero=zero, low=low, high=high)
