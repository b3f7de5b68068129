# Activations and other nonlinear ops of quantized integers, with the bits of TensorFlow Lite Micro.
#
# `fixed_point.yaml` says what a multiplier and a shift stand for, and `fixed_functions.yaml` what Qn is.

- op: quantize_half_away
  doc: "`x / scale + zero_point`, rounded with ties away from zero, and saturated."
  inputs: [x, scale, zero_point]
  conversion: quantize
  require:
    - that: dtype(x) == f32 and dtype(scale) == f32 and dtype(zero_point) in [u8, i8, i16]
      otherwise: it takes f32, and a zero point of u8, i8 or i16
  # A cast rounds towards zero, and leaves a fraction that is exact. No routine of the maths library is needed.
  body: |
    steps = min(max(div(x, scale), -131072), 131072)
    whole = cast(steps, to=i32)
    carry = cast(mul(sub(steps, cast(whole, to=f32)), 2), to=i32)
    saturate(add(add(whole, carry), cast(zero_point, to=i32)), to=dtype(zero_point))

- op: fixed_prelu
  doc: A quantized operand, times a quantized `slope` where it is negative.
  inputs: [x, slope]
  attributes:
    x_zero: &x_zero { type: int, default: 0, doc: The zero point of `x`. }
    slope_zero: { type: int, default: 0, doc: The zero point of `slope`. }
    multiplier: &multiplier { type: int, doc: The multiplier that gives the result's scale. }
    shift: &shift { type: int, doc: Its shift. }
    slope_multiplier: { type: int, doc: The same for a product with the slope. }
    slope_shift: { type: int, doc: Its shift. }
    zero: &zero { type: int, default: 0, doc: The result's zero point. }
  body: |
    steps = centered(x, zero=x_zero)
    sloped = rescale_by(mul(steps, centered(slope, zero=slope_zero)), multiplier=slope_multiplier, shift=slope_shift)
    scaled = where(less(steps, 0), sloped, rescale_by(steps, multiplier=multiplier, shift=shift))
    saturate(scaled, to=dtype(x), zero=zero)

- op: fixed_abs
  doc: The magnitude of a quantized operand.
  inputs: [x]
  attributes: &rescaled { x_zero: *x_zero, multiplier: *multiplier, shift: *shift, zero: *zero }
  body: saturate(rescale_by(abs(centered(x, zero=x_zero)), multiplier=multiplier, shift=shift), to=dtype(x), zero=zero)

- op: fixed_rsqrt
  doc: One over the square root of a quantized operand. Where that is 0 or less, it is the greatest result.
  inputs: [x]
  attributes: *rescaled
  body: |
    steps = centered(x, zero=x_zero)
    scaled = rescale_by(divide_by_root(tensor(1, i32), steps, bits=20), multiplier=multiplier, shift=shift - 20)
    saturate(where(greater(steps, 0), scaled, 65535), to=dtype(x), zero=zero)

- op: fixed_div
  doc: The quotient of quantized operands. A divisor of 0 counts as one step.
  inputs: [a, b]
  attributes:
    a_zero: { type: int, default: 0, doc: The zero point of `a`. }
    b_zero: { type: int, default: 0, doc: The zero point of `b`. }
    multiplier: *multiplier
    shift: *shift
    to: { type: dtype, default: dtype(a), doc: The result's element type. }
    zero: *zero
    low: &low { type: int, default: if dtype(a) == i16 then -32768 else -128, doc: The least result. }
    high: &high { type: int, default: if dtype(a) == i16 then 32767 else 127, doc: The greatest result. }
  # Both operands are shifted left as far as they go, and the last shift undoes that.
  body: |
    top = centered(a, zero=a_zero)
    bottom = centered(b, zero=b_zero)
    dividend = where(less(bottom, 0), neg(top), top)
    divisor = max(abs(bottom), 1)
    headroom = sub(leading_zeros(bitwise_xor(dividend, shift_right(dividend, 31))), 1)
    quotient = high_mul(shift_left(dividend, headroom), normalized_reciprocal(divisor))
    bits = sub(add(headroom, 31 - shift), leading_zeros(divisor))
    saturate(rounding_shift_right(high_mul(quotient, multiplier), bits), to=to, zero=zero, low=low, high=high)

- op: saturating_add
  doc: The sum of two i8 or two i16, held between two bounds.
  inputs: [a, b]
  attributes: { low: *low, high: *high }
  body: saturate(add(centered(a), centered(b)), to=dtype(a), low=low, high=high)

# Functions of a byte. An importer computes each once for every byte, and leaves a `lookup` in the graph.

- op: fixed_sigmoid_i8
  doc: The sigmoid of a quantized i8, in steps of 1/256 from -128.
  inputs: [x]
  attributes: &to_q4
    x_zero: *x_zero
    multiplier: { type: int, doc: The multiplier that takes `x` to Q4. }
    shift: *shift
    radius: { type: size, doc: "How far `x` is from its zero point, where the result saturates." }
  body: |
    steps = centered(x, zero=x_zero)
    falling = neg(abs(rescale_by(steps, multiplier=multiplier, shift=shift)))
    curve = saturating_shift_left(fixed_reciprocal(fixed_exp(falling, integer_bits=4)), bits=1)
    upper = where(less(abs(steps), radius), where(equal(falling, 0), 1073741824, curve), 2147483647)
    saturate(rounding_shift_right(where(greater(steps, 0), upper, sub(2147483647, upper)), 23), zero=-128)

- op: fixed_tanh_i8
  doc: The hyperbolic tangent of a quantized i8, in steps of 1/128.
  inputs: [x]
  attributes: *to_q4
  # With `e = exp(-2 |x|)`, it is `2 / (1 + e) - 1`. To read Q4 as Q5 doubles it.
  body: |
    steps = centered(x, zero=x_zero)
    falling = neg(abs(rescale_by(steps, multiplier=multiplier, shift=shift)))
    curve = saturating_shift_left(sub(fixed_reciprocal(fixed_exp(falling)), 536870912), bits=2)
    upper = where(less(abs(steps), radius), where(equal(falling, 0), 0, curve), 2147483647)
    saturate(rounding_shift_right(where(greater(steps, 0), upper, neg(upper)), 24))

- op: fixed_hard_swish
  doc: The hard swish of a quantized byte, worked out in 16 bits.
  inputs: [x]
  attributes:
    x_zero: *x_zero
    multiplier: { type: int, doc: The multiplier that takes `128 * x` to the result's scale. }
    shift: { type: int, doc: "Its shift, which is at most 0." }
    gate_multiplier: { type: int, doc: "The multiplier that takes `128 * x` to a scale at which 3 is 32,768." }
    gate_shift: { type: int, doc: Its shift. }
    zero: *zero
  # A product with the top 16 bits of a multiplier is one in 16-bit arithmetic. The last product rounds towards zero.
  body: |
    fine = shift_left(centered(x, zero=x_zero), 7)
    linear = high_mul(fine, min(int((multiplier + 32768) / 65536), 32767) * 65536)
    raised = if gate_shift > 1 then clip(shift_left(fine, min(gate_shift - 1, 15)), -32768, 32767) else fine
    scaled = high_mul(raised, min(int((gate_multiplier + 32768) / 65536), 32767) * 65536)
    gate = if gate_shift > 0 then clip(shift_left(scaled, 1), -32768, 32767) else rounding_shift_right(scaled, -gate_shift)
    gated = div(mul(shift_right(add(gate, 32768), 1), linear), 32768)
    saturate(rounding_shift_right(gated, -shift), to=dtype(x), zero=zero)

# Functions of an i16, which interpolate in a table.

- op: to_curve_scale
  doc: An i16 times `multiplier / 2^bits`, as i32, with ties upwards.
  inputs: [x]
  attributes: &to_curve
    multiplier: { type: int, default: 3, doc: "What `x` is multiplied by, on its way to steps of 1/12,288." }
    bits: { type: size, default: 0, doc: How far it is then shifted right. }
  require:
    - &i16 { that: dtype(x) == i16 and bits <= 31, otherwise: "it takes an i16, and up to 31 `bits`" }
  body: |
    scaled = mul(cast(x, to=i32), multiplier)
    if bits == 0 then scaled else shift_right(add(scaled, product([2 for _ in range(bits - 1)])), bits)

- op: fixed_sigmoid_i16
  doc: The sigmoid of an i16, in steps of 1/32,768. By default, `x` is in steps of 1/4,096.
  inputs: [x]
  attributes: *to_curve
  require: [*i16]
  body: |
    steps = to_curve_scale(x, multiplier=multiplier, bits=bits)
    upper = where(less(abs(steps), 255 * 512), sigmoid_curve(abs(steps), bits=9), 32767 * 1024)
    cast(shift_right(where(less(steps, 0), sub(33554432 + 511, upper), add(upper, 512)), 10), to=i16)

- op: fixed_tanh_i16
  doc: The same, for the hyperbolic tangent.
  inputs: [x]
  attributes: *to_curve
  require: [*i16]
  # It is `2 sigmoid(2 x) - 1`.
  body: |
    steps = to_curve_scale(x, multiplier=multiplier, bits=bits)
    upper = sub(sigmoid_curve(abs(steps), bits=8), 8388608)
    cast(shift_right(where(less(steps, 0), sub(127, upper), add(upper, 128)), 8), to=i16)

# Ops along the last axis.

- op: steps_below_max
  doc: How far each integer lies below the greatest along the last axis, as i32.
  inputs: [x]
  require:
    - &rows { that: "dtype(x) in [u8, i8, i16] and rank(x) >= 1", otherwise: "it needs an axis of u8, i8 or i16" }
  body: sub(cast(reduce(x, by="max", axes=[-1]), to=i32), cast(x, to=i32))

- op: fixed_softmax
  doc: The softmax of quantized bytes along the last axis. The whole range of the result's type stands for 0 to 1.
  inputs: [x]
  attributes:
    exponentials: &exponentials
      type: ints
      default: [2147483647, 0]
      doc: In Q0, the exponential of an element that lies so many steps below the greatest. The last serves for the rest.
    to: { type: dtype, default: dtype(x), doc: "The result's element type: u8, i8 or i16." }
  require: [*rows]
  body: |
    terms = lookup(steps_below_max(x), table=exponentials)
    total = reduce(rounding_shift_right(terms, 12), by="sum", axes=[-1])
    bits = sub(if to == i16 then 27 else 35, leading_zeros(total))
    shares = rounding_shift_right(high_mul(terms, normalized_reciprocal(total)), bits)
    saturate(shares, to=to, zero=if to == i16 then -32768 else if to == i8 then -128 else 0)

- op: fixed_softmax_i16
  doc: The softmax of quantized i16 along the last axis, in steps of 1/32,768.
  inputs: [x]
  attributes:
    multiplier: { type: int, doc: "The multiplier that takes `x` to steps of 10/65,535." }
    shift: *shift
    exponentials: { type: ints, default: [0], doc: "513 values of `exp`, from -10 to 0, in steps of 1/32,768." }
    reciprocals: { type: ints, default: [0], doc: "The same for `1 / x`, from 1 to 2." }
  require: [*rows]
  body: |
    exponents = clip(add(rescale_by(neg(steps_below_max(x)), multiplier=multiplier, shift=shift), 65535), 0, 65535)
    terms = shift_right(add(chord_curve(exponents, table=exponentials, bits=7), 64), 7)
    total = reduce(terms, by="sum", axes=[-1])
    zeros = leading_zeros(total)
    normal = min(rounding_shift_right(shift_left(total, sub(zeros, 1)), 14), 131071)
    reciprocal = shift_right(add(chord_curve(normal, table=reciprocals, first=512, bits=7), 64), 7)
    saturate(rounding_shift_right(mul(terms, reciprocal), sub(31, zeros)), to=i16, low=0)

- op: fixed_log_softmax
  doc: The log-softmax of quantized i8 along the last axis, in steps of 1/16 down from 127.
  inputs: [x]
  attributes:
    exponentials: *exponentials
    multiplier: { type: int, doc: The multiplier that takes `x` to Q5. }
    shift: *shift
    radius: { type: size, doc: "The most steps below the greatest element that Q5 can hold." }
  require: [*rows]
  # Any result below -16 saturates. Stopping the exponent at -20 leaves room to subtract the logarithm.
  body: |
    below = steps_below_max(x)
    total = reduce(rounding_shift_right(lookup(below, table=exponentials), 12), by="sum", axes=[-1])
    exponents = max(rescale_by(neg(below), multiplier=multiplier, shift=shift), -20 * 67108864)
    logs = rounding_shift_right(sub(exponents, fixed_log(total)), 22)
    saturate(where(greater(below, radius), -255, logs), zero=127)

- op: fixed_l2_normalize
  doc: Quantized i8 over their Euclidean norm along the last axis, in steps of 1/128.
  inputs: [x]
  attributes:
    x_zero: *x_zero
  require: [*rows]
  body: |
    steps = centered(x, zero=x_zero)
    saturate(divide_by_root(steps, reduce(mul(steps, steps), by="sum", axes=[-1]), bits=7))
