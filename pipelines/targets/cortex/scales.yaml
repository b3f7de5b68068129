# What the kernels need to know of each channel. These ops run on weights, while compiling, or within kernels' bodies.

- op: cortex_scales
  doc: >-
    A multiplier and a shift for each channel, as `i32[channels, 2]`. An encoded pair is twice the multiplier, wrapped,
    and one less than the bits to shift right by, which takes the fewest instructions to apply. That needs a multiplier
    of at least 2^30 and a shift from -31 to -2, or else a multiplier of 0.
  inputs: [multiplier, shift]
  attributes:
    encoded: &encoded { type: bool, default: false, doc: Whether the scales are encoded. }
  require:
    - that: dtype(multiplier) == i32 and dtype(shift) in [i8, i32] and shape(shift) == shape(multiplier)
      otherwise: it takes an i32 multiplier, and an i8 or i32 shift of the same shape
  body: |
    factors = reshape(multiplier, shape=[-1, 1])
    bits = cast(reshape(shift, shape=[-1, 1]), to=i32)
    if encoded then concat(add(factors, factors), where(equal(factors, 0), 31, sub(-1, bits)), axis=1)
    else concat(factors, bits, axis=1)

- op: cortex_column
  doc: One column of a matrix, as a vector.
  inputs: [table]
  attributes:
    index: { type: int, doc: "Which column. A negative one counts from the end." }
  require:
    - { that: rank(table) == 2, otherwise: it takes a matrix }
  body: |
    at = index % shape(table)[1]
    reshape(slice(table, starts=[at], ends=[at + 1], axes=[1]), shape=[-1])

- op: cortex_multipliers
  doc: The multipliers of the scales in the last two columns of a table.
  inputs: [table]
  attributes:
    encoded: *encoded
  require:
    - &table { that: dtype(table) == i32 and rank(table) == 2, otherwise: the table must be an i32 matrix }
  body: |
    factors = cortex_column(table, index=-2)
    if encoded then bitwise_and(shift_right(factors, 1), 2147483647) else factors

- op: cortex_shifts
  doc: Their shifts.
  inputs: [table]
  attributes:
    encoded: *encoded
  require: [*table]
  body: |
    bits = cortex_column(table, index=-1)
    if encoded then sub(-1, bits) else bits

- op: cortex_requantize
  doc: "`requantize` of sums whose channels come last, by the scales in the last two columns of a table."
  inputs: [sums, table]
  attributes:
    encoded: *encoded
    to: { type: dtype, default: i8, doc: The result's element type. }
    zero: { type: int, default: 0, doc: The result's zero point. }
    low: { type: int, default: -128, doc: The least result. }
    high: { type: int, default: 127, doc: The greatest result. }
  require:
    - { that: dtype(sums) == i32, otherwise: the sums must be i32 }
    - *table
  body: >-
    requantize(sums, cortex_multipliers(table, encoded=encoded), cortex_shifts(table, encoded=encoded),
    to=to, zero=zero, low=low, high=high)

- op: cortex_zero_share
  doc: >-
    What the operand's zero point adds to the sum of each filter, which lies along the first axis of `w`. A rule takes
    it from the bias, so that a kernel can multiply the bytes as they are.
  inputs: [w]
  attributes:
    x_zero: &x_zero { type: int, doc: The zero point of the operand. }
    w_zero: &w_zero { type: int, default: 0, doc: The zero point of `w`. }
  body: mul(reshape(reduce(centered(w, zero=w_zero), by="sum", axes=range(1, rank(w))), shape=[-1]), x_zero)

- op: cortex_channels
  doc: The bias less the zero point's share, and then the scales, as `i32[channels, 3]`.
  inputs: [w, bias, scales]
  attributes:
    x_zero: *x_zero
    w_zero: *w_zero
  require:
    - that: >-
        dtype(bias) == i32 and shape(bias) == shape(w)[:1]
        and dtype(scales) == i32 and shape(scales) == [size(bias), 2]
      otherwise: it takes an i32 bias and two i32 scales for each filter
  body: concat(reshape(sub(bias, cortex_zero_share(w, x_zero=x_zero, w_zero=w_zero)), shape=[-1, 1]), scales, axis=1)
