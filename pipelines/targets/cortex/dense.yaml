- op: cortex_dense_blocks
  doc: A matrix of `[filters, terms]`, padded with zeros, in the blocks of four by four that `cortex_dense` reads.
  inputs: [w]
  require:
    - { that: dtype(w) == i8 and rank(w) == 2, otherwise: it takes an i8 matrix }
  body: |
    padded = pad(w, pads=[0, 0, -shape(w)[0] % 4, -shape(w)[1] % 4])
    transpose(reshape(padded, shape=[shape(padded)[0] / 4, 4, -1, 4]), perm=[0, 2, 1, 3])

- op: cortex_dense
  doc: >-
    The product of each row of `x` with some filters, plus a bias, requantized. `w` is from `cortex_dense_blocks`.
    `scales` is from `cortex_scales`, and may have one row for all the filters.
  inputs: [x, bias, scales, w]
  attributes:
    w_zero: { type: int, default: 0, doc: The zero point of the filters. }
    to: &to { type: dtype, default: i8, doc: "The result's element type, which is i8 or i16." }
    zero: &zero { type: int, default: 0, doc: The result's zero point. }
    low: &low { type: int, default: -128, doc: The least result. }
    high: &high { type: int, default: 127, doc: The greatest result. }
    encoded: { type: bool, default: false, doc: Whether the scales are encoded. }
  require:
    - { that: dtype(x) == i8 and rank(x) == 2 and size(x) > 0, otherwise: it takes an i8 matrix }
    - that: >-
        dtype(bias) == i32 and rank(bias) == 1 and dtype(scales) == i32 and rank(scales) == 2
        and shape(scales) in [[1, 2], [size(bias), 2]]
        and dtype(w) == i8 and shape(w) == [int((size(bias) + 3) / 4), int((shape(x)[1] + 3) / 4), 4, 4]
      otherwise: it takes blocks of i8, and an i32 bias and scales to match
    - that: >-
        to in [i8, i16] and low <= high
        and max(-1 - low, high, -1 - zero, zero) < (if to == i8 then 128 else 32768)
      otherwise: it gives i8 or i16, which must hold the zero point and the bounds
  body: |
    padded = reshape(transpose(w, perm=[0, 2, 1, 3]), shape=[4 * shape(w)[0], -1])
    filters = slice(padded, starts=[0, 0], ends=[size(bias), shape(x)[1]], axes=[0, 1])
    sums = matmul(x, transpose(filters), zero_points=[0, w_zero])
    cortex_requantize(add(sums, bias), scales, encoded=encoded, to=to, zero=zero, low=low, high=high)
  kernel:
    formats:
      w: { align: 4 }
      bias: { pad_to: [4] }
    cost: 20 + shape(x)[0] * (1.28 * size(w) + 10 * size(bias))
    grains: [1, 0]
    overlap: { over: x, axis: 0 }
    c:
      file: ./dense.c
      function: cortex_dense
      arguments: [x, w, bias, scales, out, "shape(x)[0]", "shape(x)[1]", size(bias), size(scales) > 2,
                  w_zero, zero, low, high, encoded, to == i16]

- op: cortex_row_sums
  doc: The products of each row of `x` with filters of its own, as i32. Each `w[row]` is from `cortex_dense_blocks`.
  inputs: [x, w]
  attributes:
    filters: { type: size, default: "4 * shape(w)[1]", doc: How many filters each row has. }
  require:
    - { that: dtype(x) == i8 and rank(x) == 2 and size(x) > 0, otherwise: it takes an i8 matrix }
    - that: >-
        dtype(w) == i8 and rank(w) == 5
        and shape(w) == [shape(x)[0], int((filters + 3) / 4), shape(x)[1] / 4, 4, 4]
      otherwise: it takes whole blocks of i8 for each row
  body: |
    padded = reshape(transpose(w, perm=[0, 2, 4, 1, 3]), shape=shape(x) + [-1])
    sums = matmul(reshape(x, shape=[shape(x)[0], 1, shape(x)[1]]),
      slice(padded, starts=[0], ends=[filters], axes=[2]), zero_points=[0, 0])
    reshape(sums, shape=[shape(x)[0], filters])
  kernel:
    formats:
      w: { align: 4 }
    cost: 20 + 1.28 * size(w) + 3 * size(out)
    grains: [1, 0]
    c:
      file: ./dense.c
      function: cortex_row_sums
      arguments: [x, w, out, "shape(x)[0]", "shape(x)[1]", filters]

- op: cortex_total
  doc: The total of each column of `sums` plus a bias, requantized.
  inputs: [sums, bias, multiplier, shift]
  attributes:
    to: *to
    zero: *zero
    low: *low
    high: *high
  require:
    - that: >-
        dtype(sums) == i32 and rank(sums) == 2
        and dtype(bias) == i32 and dtype(multiplier) == i32 and dtype(shift) == i32
      otherwise: it takes a matrix of sums, and all its operands are i32
  body: requantize(add(reduce(sums, by="sum", axes=[0]), bias), multiplier, shift, to=to, zero=zero, low=low, high=high)
