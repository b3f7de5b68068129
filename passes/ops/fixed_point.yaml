# Fixed-point arithmetic, with the rounding of TensorFlow Lite Micro and CMSIS-NN.
#
# A real factor is an i32 `multiplier` and a `shift`, and stands for `multiplier * 2^(shift - 31)`.

- op: rescale
  doc: >-
    `x` times a fixed-point factor, as i32. An i32 is rounded twice, after the product and after the shift. An i64 is
    multiplied by the multiplier's top 16 bits, and rounded once.
  inputs: [x, multiplier, shift]
  require:
    - that: dtype(x) in [i32, i64] and dtype(multiplier) == i32 and dtype(shift) in [i8, i32]
      otherwise: it takes an i32 or an i64, an i32 multiplier, and an i8 or i32 shift
  body: if dtype(x) == i32 then rescale_i32(x, multiplier, shift) else rescale_i64(x, multiplier, shift)

- op: rescale_i32
  doc: "`rescale` of an i32."
  inputs: [x, multiplier, shift]
  body: |
    bits = if dtype(shift) == i32 then shift else cast(shift, to=i32)
    rounding_shift_right(high_mul(shift_left(x, max(bits, 0)), multiplier), max(neg(bits), 0))

- op: rescale_i64
  doc: "`rescale` of an i64."
  inputs: [x, multiplier, shift]
  # The multiplier is rounded to its top 16 bits. It is first held to 0x7FFF0000, so that rounding up can't overflow.
  body: |
    top = cast(shift_right(add(min(multiplier, 2147418112), 32768), 16), to=i64)
    halves = shift_right(mul(x, top), sub(14, cast(shift, to=i64)))
    cast(shift_right(add(halves, 1), 1), to=i32)

- op: rescale_by
  doc: "`rescale` of an i32, by a factor that is known while compiling."
  inputs: [x]
  attributes:
    multiplier: &multiplier { type: int, doc: The factor's multiplier. }
    shift: &shift { type: int, doc: The factor's shift. }
  require:
    - { that: dtype(x) == i32, otherwise: it takes an i32 }
  body: |
    scaled = high_mul(if shift > 0 then shift_left(x, shift) else x, tensor(multiplier, i32))
    if shift < 0 then rounding_shift_right(scaled, tensor(-shift, i32)) else scaled

- op: fixed_shift
  doc: The i8 shift of each factor that is given as an f32. It is held from -31 to 30.
  inputs: [factor]
  require:
    - &f32 { that: dtype(factor) == f32, otherwise: it takes f32 }
  # The small term lifts a power of two over any error of `log`. No other f32 is that near one.
  body: |
    power = floor(add(div(log(cast(abs(factor), to=f64)), 0.6931471805599453), 1e-9))
    cast(clip(add(power, 1), -31, 30), to=i8)

- op: fixed_multiplier
  doc: The i32 multiplier that goes with `fixed_shift`.
  inputs: [factor]
  require: [*f32]
  body: |
    unit = shift_left(tensor(1, i64), sub(31, cast(fixed_shift(factor), to=i64)))
    cast(mul(cast(factor, to=f64), cast(unit, to=f64)), to=i32)

- op: saturate
  doc: An i32 plus a zero point, held between two bounds, in a narrower type.
  inputs: [x]
  attributes:
    to: { type: dtype, default: i8, doc: The result's element type. }
    zero: &zero { type: int, default: 0, doc: The result's zero point. }
    low: &low
      type: int
      default: if to == u8 then 0 else if to == i8 then -128 else if to == i16 then -32768 else -2147483648
      doc: The least result.
    high: &high
      type: int
      default: if to == u8 then 255 else if to == i8 then 127 else if to == i16 then 32767 else 2147483647
      doc: The greatest result.
  require:
    - { that: "dtype(x) == i32 and to in [u8, i8, i16, i32]", otherwise: "it takes an i32, and gives u8, i8, i16 or i32" }
  body: cast(min(max(if zero == 0 then x else add(x, zero), low), high), to=to)

- op: centered
  doc: Quantized integers as i32, less a zero point that is known while compiling.
  inputs: [x]
  attributes:
    zero: { type: int, default: 0, doc: The zero point. }
  require:
    - { that: is_integer(x), otherwise: it takes integers }
  body: if zero == 0 then cast(x, to=i32) else sub(cast(x, to=i32), zero)

- op: requantize
  doc: The sums of a product, rescaled and saturated. The factor broadcasts, so each channel may have its own.
  inputs: [sums, multiplier, shift]
  attributes:
    to: { type: dtype, default: i8, doc: The result's element type. }
    zero: *zero
    low: *low
    high: *high
  body: saturate(rescale(sums, multiplier, shift), to=to, zero=zero, low=low, high=high)

# Products. Each is one kernel, which sums bytes in i32, and an i16 `x` in the type of its bias.

- op: fixed_conv
  doc: A conv of quantized operands plus a bias, requantized. A factor for each channel has the shape `[M, 1, …]`.
  inputs: [x, w, bias, multiplier, shift]
  attributes:
    strides: &strides { type: sizes, default: "[1 for _ in shape(x)[2:]]", doc: The step along each spatial axis. }
    dilations: &dilations { type: sizes, default: "[1 for _ in shape(x)[2:]]", doc: The spacing of the window's taps. }
    pads:
      type: sizes
      default: "[0 for _ in range(2 * rank(x) - 4)]"
      doc: The padding before each spatial axis, then after each. It stands for zeros.
    group: &group { type: size, default: 1, doc: How many groups the channels form. }
    x_zero: &x_zero { type: int, default: 0, doc: The zero point of `x`. }
    w_zero: &w_zero { type: int, default: 0, doc: The zero point of `w`. }
    to: &to { type: dtype, default: dtype(x), doc: The result's element type. }
    zero: *zero
    low: *low
    high: *high
  require:
    - &product_types
      that: >-
        dtype(x) in [i8, u8, i16] and dtype(w) in [i8, u8, i16] and dtype(bias) in [i32, i64]
        and dtype(multiplier) == i32 and dtype(shift) in [i8, i32]
      otherwise: it takes bytes or i16, a bias of i32 or i64, an i32 multiplier, and an i8 or i32 shift
    - &symmetric { that: dtype(x) != i16 or x_zero == 0 and w_zero == 0, otherwise: a product of i16 has no zero points }
    - &images
      that: rank(x) >= 3 and rank(w) == rank(x) and rank(bias) == 1
      otherwise: "`x` and `w` need the same rank, of at least 3, and the bias must be a vector"
  body: |
    sums = conv(x, w, bias, strides=strides, dilations=dilations, pads=pads, group=group,
      wide=dtype(x) == i16, zero_points=if dtype(x) == i16 then [] else [x_zero, w_zero])
    total = if dtype(sums) == dtype(bias) then sums else cast(sums, to=dtype(bias))
    requantize(total, multiplier, shift, to=to, zero=zero, low=low, high=high)

- op: fixed_conv_transpose
  doc: The same as `fixed_conv`, for a transposed conv.
  inputs: [x, w, bias, multiplier, shift]
  attributes:
    strides: *strides
    dilations: *dilations
    pads:
      type: ints
      default: "[0 for _ in range(2 * rank(x) - 4)]"
      doc: What is cropped before each spatial axis of the result, then after each. A negative one extends it.
    group: *group
    x_zero: *x_zero
    w_zero: *w_zero
    to: *to
    zero: *zero
    low: *low
    high: *high
  require: [*product_types, *symmetric, *images]
  body: |
    sums = conv_transpose(x, w, bias, strides=strides, dilations=dilations, pads=pads, group=group,
      wide=dtype(x) == i16, zero_points=if dtype(x) == i16 then [] else [x_zero, w_zero])
    total = if dtype(sums) == dtype(bias) then sums else cast(sums, to=dtype(bias))
    requantize(total, multiplier, shift, to=to, zero=zero, low=low, high=high)

- op: fixed_matmul
  doc: A matmul of quantized operands plus a bias, requantized. The bias and the factor broadcast.
  inputs: [x, w, bias, multiplier, shift]
  attributes:
    x_zero: *x_zero
    w_zero: *w_zero
    to: *to
    zero: *zero
    low: *low
    high: *high
  require: [*product_types, *symmetric]
  body: |
    sums = matmul(x, w, wide=dtype(x) == i16, zero_points=if dtype(x) == i16 then [] else [x_zero, w_zero])
    total = if dtype(sums) == dtype(bias) then sums else cast(sums, to=dtype(bias))
    requantize(add(total, bias), multiplier, shift, to=to, zero=zero, low=low, high=high)

# Elementwise ops.

- op: fixed_convert
  doc: Quantized integers at another scale and zero point, or in another type. With bounds, it is a ReLU too.
  inputs: [x]
  attributes:
    x_zero: *x_zero
    multiplier: *multiplier
    shift: *shift
    to: *to
    zero: *zero
    low: *low
    high: *high
  body: |
    scaled = rescale_by(centered(x, zero=x_zero), multiplier=multiplier, shift=shift)
    saturate(scaled, to=to, zero=zero, low=low, high=high)

- op: to_common_scale
  doc: A term of a fixed-point sum, as an i32 at the scale that the terms share.
  inputs: [x]
  attributes:
    zero: { type: int, default: 0, doc: The zero point of `x`. }
    headroom: { type: size, doc: "How many bits it is shifted left first, which keeps the precision of the sum." }
    multiplier: *multiplier
    shift: *shift
  body: rescale_by(shift_left(centered(x, zero=zero), headroom), multiplier=multiplier, shift=shift)

- op: fixed_add
  doc: The sum of quantized operands. Each is brought to a common scale, and their sum to the result's.
  inputs: [a, b]
  attributes: &two_terms
    a_zero: &a_zero { type: int, default: 0, doc: The zero point of `a`. }
    b_zero: &b_zero { type: int, default: 0, doc: The zero point of `b`. }
    headroom: &headroom { type: size, default: 20, doc: How many bits each operand is shifted left before it is rescaled. }
    a_multiplier: &a_multiplier { type: int, doc: The multiplier that takes `a` to the common scale. }
    a_shift: &a_shift { type: int, doc: Its shift. }
    b_multiplier: &b_multiplier { type: int, doc: The multiplier that takes `b` to the common scale. }
    b_shift: &b_shift { type: int, doc: Its shift. }
    multiplier: &result_multiplier { type: int, doc: The multiplier that gives the result's scale. }
    shift: &result_shift { type: int, doc: Its shift. }
    to: &to_of_a { type: dtype, default: dtype(a), doc: The result's element type. }
    zero: *zero
    low: *low
    high: *high
  body: |
    left = to_common_scale(a, zero=a_zero, headroom=headroom, multiplier=a_multiplier, shift=a_shift)
    right = to_common_scale(b, zero=b_zero, headroom=headroom, multiplier=b_multiplier, shift=b_shift)
    saturate(rescale_by(add(left, right), multiplier=multiplier, shift=shift), to=to, zero=zero, low=low, high=high)

- op: fixed_sub
  doc: The difference of quantized operands, worked out as in `fixed_add`.
  inputs: [a, b]
  attributes: *two_terms
  body: |
    left = to_common_scale(a, zero=a_zero, headroom=headroom, multiplier=a_multiplier, shift=a_shift)
    right = to_common_scale(b, zero=b_zero, headroom=headroom, multiplier=b_multiplier, shift=b_shift)
    saturate(rescale_by(sub(left, right), multiplier=multiplier, shift=shift), to=to, zero=zero, low=low, high=high)

- op: fixed_squared_difference
  doc: The square of the difference of quantized operands, worked out as in `fixed_add`.
  inputs: [a, b]
  attributes: *two_terms
  body: |
    left = to_common_scale(a, zero=a_zero, headroom=headroom, multiplier=a_multiplier, shift=a_shift)
    right = to_common_scale(b, zero=b_zero, headroom=headroom, multiplier=b_multiplier, shift=b_shift)
    difference = sub(left, right)
    scaled = rescale_by(mul(difference, difference), multiplier=multiplier, shift=shift)
    saturate(scaled, to=to, zero=zero, low=low, high=high)

- op: fixed_compare
  doc: Compares quantized operands, once each is brought to a common scale as in `fixed_add`.
  inputs: [a, b]
  attributes:
    by: { type: text, one_of: [equal, less, less_or_equal, greater, greater_or_equal], doc: The comparison. }
    a_zero: *a_zero
    b_zero: *b_zero
    headroom: *headroom
    a_multiplier: *a_multiplier
    a_shift: *a_shift
    b_multiplier: *b_multiplier
    b_shift: *b_shift
  body: |
    left = to_common_scale(a, zero=a_zero, headroom=headroom, multiplier=a_multiplier, shift=a_shift)
    right = to_common_scale(b, zero=b_zero, headroom=headroom, multiplier=b_multiplier, shift=b_shift)
    if by == "equal" then equal(left, right)
    else if by == "less" then less(left, right)
    else if by == "greater" then greater(left, right)
    else if by == "less_or_equal" then less_or_equal(left, right)
    else greater_or_equal(left, right)

- op: fixed_mul
  doc: The product of quantized operands, requantized.
  inputs: [a, b]
  attributes:
    a_zero: *a_zero
    b_zero: *b_zero
    multiplier: *result_multiplier
    shift: *result_shift
    to: *to_of_a
    zero: *zero
    low: *low
    high: *high
  body: |
    scaled = rescale_by(mul(centered(a, zero=a_zero), centered(b, zero=b_zero)), multiplier=multiplier, shift=shift)
    saturate(scaled, to=to, zero=zero, low=low, high=high)

- op: fixed_blend
  doc: >-
    The bilinear blend of four bytes, with ties away from zero. `down` and `across` are the shares of the lower and
    the right ones, in steps of 1/1,024.
  inputs: [upper_left, upper_right, lower_left, lower_right, down, across]
  require:
    - that: >-
        dtype(upper_left) in [u8, i8] and dtype(upper_right) == dtype(upper_left)
        and dtype(lower_left) == dtype(upper_left) and dtype(lower_right) == dtype(upper_left)
        and dtype(down) == i16 and dtype(across) == i16
      otherwise: it takes four bytes of one type, and two i16
  body: |
    right = centered(across)
    left = sub(1024, right)
    upper = add(mul(centered(upper_left), left), mul(centered(upper_right), right))
    lower = add(mul(centered(lower_left), left), mul(centered(lower_right), right))
    blend = add(mul(upper, sub(1024, centered(down))), mul(lower, centered(down)))
    cast(rounding_shift_right(blend, 20), to=dtype(upper_left))

# Reductions. The axes remain, with extent 1.

- op: fixed_sum
  doc: The sum of quantized elements along some axes, requantized. For a mean, the factor divides by their count.
  inputs: [x]
  attributes:
    axes: &axes { type: axes, doc: "The axes, which remain with extent 1." }
    x_zero: *x_zero
    multiplier: *multiplier
    shift: *shift
    to: *to
    zero: *zero
  body: |
    total = reduce(centered(x, zero=x_zero), by="sum", axes=axes)
    saturate(rescale_by(total, multiplier=multiplier, shift=shift), to=to, zero=zero)

- op: rounded_mean
  doc: The mean of integers along some axes, rounded to the nearest, with ties away from zero.
  inputs: [x]
  attributes:
    axes: *axes
  require:
    - { that: "dtype(x) in [u8, i8, i16]", otherwise: "it takes u8, i8 or i16" }
  body: |
    count = product([shape(x)[axis] for axis in axes])
    most = if dtype(x) == i16 then 32769 else 256
    total = reduce(cast(x, to=if count * most < 2147483648 then i32 else i64), by="sum", axes=axes)
    cast(div(add(total, mul(sign(total), int(count / 2))), count), to=dtype(x))

- op: fixed_dot
  doc: The dot products of `x` and `w` along the last axis, which remains with extent 1, plus a bias, requantized.
  inputs: [x, w, bias]
  attributes:
    x_zero: *x_zero
    multiplier: *multiplier
    shift: *shift
    to: *to
    zero: *zero
  require:
    - { that: rank(x) >= 1 and dtype(bias) == i32, otherwise: "it needs an axis, and a bias of i32" }
  body: |
    total = add(reduce(mul(centered(x, zero=x_zero), centered(w)), by="sum", axes=[-1]), bias)
    saturate(rescale_by(total, multiplier=multiplier, shift=shift), to=to, zero=zero)
