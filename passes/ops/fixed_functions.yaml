# Elementary functions in fixed point. Each rounds where TensorFlow Lite Micro does, and so gives its bits.
#
# An i32 in "Qn" has n integer bits, and stands for itself over 2^(31 - n). `high_mul` of Qm and Qn gives Q(m + n).

- op: saturating_shift_left
  doc: An i32 times a power of two, or else the nearest i32 to that.
  inputs: [x]
  attributes:
    bits: { type: size, doc: The power. }
  require:
    - &i32 { that: dtype(x) == i32, otherwise: it takes an i32 }
    - { that: bits >= 1 and bits <= 31, otherwise: "`bits` must be from 1 to 31" }
  body: |
    limit = product([2 for _ in range(31 - bits)])
    where(less(x, limit), shift_left(max(x, -limit), bits), 2147483647)

- op: fixed_reciprocal_step
  doc: One step of Newton's method, which takes a `guess` in Q2 nearer to the reciprocal of `x` in Q0.
  inputs: [x, guess]
  require: [*i32]
  body: add(guess, shift_left(high_mul(guess, sub(536870912, high_mul(x, guess))), 2))

- op: fixed_reciprocal
  doc: "`1 / (1 + x)` in Q1, for `x` in Q0."
  inputs: [x]
  require: [*i32]
  # It inverts half of `1 + x`, which Q0 can hold. The first guess is 48/17 - 32/17 of that.
  body: |
    half = add(shift_right(x, 1), 1073741824)
    guess = add(high_mul(half, -1010580540), 1515870810)
    fixed_reciprocal_step(half, fixed_reciprocal_step(half, fixed_reciprocal_step(half, guess)))

- op: normalized_reciprocal
  doc: The reciprocal in Q0 of a positive i32, once that is shifted to lie from 1 up to 2.
  inputs: [x]
  require: [*i32]
  body: |
    fraction = bitwise_and(shift_left(x, leading_zeros(x)), 2147483647)
    saturating_shift_left(fixed_reciprocal(fraction), bits=1)

- op: fixed_root_step
  doc: One step of Newton's method in Q3, which takes a `guess` nearer to `1 / sqrt(2 * x)`.
  inputs: [x, guess]
  require: [*i32]
  body: |
    cube = shift_left(high_mul(high_mul(guess, guess), guess), 6)
    shift_left(sub(high_mul(guess, 402653184), high_mul(x, cube)), 3)

- op: divide_by_root
  doc: "`x * 2^bits / sqrt(n)`, for i32. An `n` below 1 counts as 1."
  inputs: [x, n]
  attributes:
    bits: { type: size, default: 0, doc: The fractional bits of the result. }
  require: [*i32]
  # `n` is first shifted by pairs of bits, until it lies from 2^27 up to 2^29.
  body: |
    pairs = sub(shift_right(sub(leading_zeros(n), 1), 1), 1)
    normal = where(less(pairs, 0), shift_right(n, 2), shift_left(n, add(pairs, pairs)))
    half = rounding_shift_right(shift_right(normal, 1), 1)
    rough = fixed_root_step(half, fixed_root_step(half, tensor(268435456, i32)))
    root = fixed_root_step(half, fixed_root_step(half, fixed_root_step(half, rough)))
    excess = sub(pairs, 11)
    is_large = greater(n, 1)
    multiplier = where(is_large, shift_left(high_mul(root, 1518500250), max(excess, 0)), 2147483647)
    rescale(x, multiplier, add(where(is_large, min(excess, 0), 0), bits))

- op: fixed_exp_step
  doc: "`x` times a `factor` in Q0, where one bit of `flags` is set."
  inputs: [x, flags]
  attributes:
    bit: { type: size, doc: The bit. }
    factor: { type: int, doc: The factor. }
  require: [*i32]
  body: where(equal(bitwise_and(shift_right(flags, bit), 1), 1), high_mul(x, factor), x)

- op: fixed_exp
  doc: "`exp(x)` in Q0, for an `x` of at most 0."
  inputs: [x]
  attributes:
    integer_bits: { type: size, default: 5, doc: "The integer bits of `x`, 4 or 5." }
  require:
    - *i32
    - { that: "integer_bits in [4, 5]", otherwise: "`x` must be in Q4 or Q5" }
  # `x` is a `rest` of under a quarter, less whole quarters. The rest takes a Taylor series about -1/8, and each bit of
  # the quarters a factor, from exp(-1/4) to exp(-16).
  body: |
    bit = 29 - integer_bits
    quarter = product([2 for _ in range(bit)])
    rest = sub(bitwise_and(x, quarter - 1), quarter)
    quarters = sub(rest, x)
    d = add(shift_left(rest, integer_bits), 268435456)
    square = high_mul(d, d)
    higher = high_mul(add(rounding_shift_right(high_mul(square, square), 2), high_mul(square, d)), 715827883)
    series = add(high_mul(add(d, rounding_shift_right(add(higher, square), 1)), 1895147668), 1895147668)
    to_half = fixed_exp_step(series, quarters, bit=bit, factor=1672461947)
    to_1 = fixed_exp_step(to_half, quarters, bit=bit + 1, factor=1302514674)
    to_2 = fixed_exp_step(to_1, quarters, bit=bit + 2, factor=790015084)
    to_4 = fixed_exp_step(to_2, quarters, bit=bit + 3, factor=290630308)
    to_8 = fixed_exp_step(to_4, quarters, bit=bit + 4, factor=39332535)
    to_16 = fixed_exp_step(to_8, quarters, bit=bit + 5, factor=720401)
    where(equal(x, 0), 2147483647, fixed_exp_step(to_16, quarters, bit=bit + 6, factor=242))

- op: fixed_log
  doc: "`log(x)` in Q5, for an `x` in Q12 of at least 1."
  inputs: [x]
  require: [*i32]
  # `x` is `r * 2^power`, with `r` near the fourth root of a half. Of two ways to get there, one may overflow, so both
  # are in i64. The logarithm of the rest is a ratio of polynomials.
  body: |
    zeros = leading_zeros(x)
    headroom = sub(leading_zeros(high_mul(x, 1518500250)), 1)
    scaled = shift_left(cast(high_mul(shift_left(x, sub(zeros, 1)), 1518500250), to=i64), 1)
    wide = min(min(scaled, shift_left(cast(x, to=i64), cast(headroom, to=i64))), 2147483647)
    r = cast(wide, to=i32)
    power = max(add(shift_left(sub(12, zeros), 25), 8388608), sub(shift_left(sub(12, headroom), 25), 8388608))
    mean = cast(shift_right(add(wide, 1805811302), 1), to=i32)
    q = shift_left(sub(r, 1805811301), 1)
    square = high_mul(q, q)
    numerator = add(high_mul(q, r), high_mul(high_mul(q, square), 117049297))
    denominator = add(high_mul(mean, add(add(q, 1057819769), high_mul(square, 127690142))), high_mul(q, 638450708))
    ratio = high_mul(rounding_shift_right(numerator, 6), saturating_shift_left(fixed_reciprocal(denominator), bits=1))
    shift_left(add(high_mul(power, 1488522236), ratio), 1)

- op: chord_curve
  doc: >-
    A curve through the entries of a table, which lie `2^bits` apart in `x`. The result has `bits` more fractional
    bits than the entries.
  inputs: [x]
  attributes:
    table: { type: ints, default: [0], doc: "The entries, each a u16." }
    first: { type: int, default: 0, doc: "`x / 2^bits` at the first entry." }
    bits: &spacing { type: size, doc: How many low bits of `x` lie between two entries. }
  require:
    - *i32
    - &few_bits { that: bits <= 15, otherwise: "`bits` must be at most 15" }
  body: |
    index = shift_right(x, bits)
    below = cast(lookup(index, table=table, first=first, to=u16), to=i32)
    above = cast(lookup(index, table=table, first=first - 1, to=u16), to=i32)
    add(shift_left(below, bits), mul(sub(x, shift_left(index, bits)), sub(above, below)))

- op: sigmoid_curve
  doc: "`2^(16 + bits) * sigmoid(x / (24 * 2^bits))`, for an `x` of at least 0."
  inputs: [x]
  attributes:
    bits: *spacing
  require: [*i32, *few_bits]
  # The curve bulges above each chord. So each entry is raised by half the next chord's error at its middle.
  body: |
    entries = [
      32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794, 41432, 42064, 42688,
      43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443, 48964, 49475, 49975, 50464, 50942, 51409,
      51865, 52311, 52745, 53169, 53581, 53983, 54374, 54755, 55125, 55485, 55834, 56174, 56503, 56823, 57133, 57433,
      57724, 58007, 58280, 58544, 58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370, 60565, 60753, 60935, 61110,
      61279, 61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666, 62778, 62886, 62990, 63090, 63186,
      63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968, 64030, 64090, 64148, 64204, 64257, 64308,
      64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652, 64687, 64721, 64754, 64786, 64816, 64845, 64873, 64900,
      64926, 64950, 64974, 64997, 65019, 65039, 65060, 65079, 65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208,
      65221, 65234, 65246, 65258, 65269, 65280, 65291, 65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360, 65367,
      65374, 65381, 65387, 65393, 65399, 65404, 65410, 65415, 65420, 65425, 65429, 65433, 65438, 65442, 65445, 65449,
      65453, 65456, 65459, 65462, 65465, 65468, 65471, 65474, 65476, 65479, 65481, 65483, 65485, 65488, 65489, 65491,
      65493, 65495, 65497, 65498, 65500, 65501, 65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513,
      65514, 65515, 65516, 65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524,
      65525, 65525, 65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529, 65529, 65530, 65530,
      65530, 65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532, 65532, 65532, 65532, 65533, 65533, 65533,
      65533, 65533, 65533, 65533, 65533, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65535]
    chord_curve(x, table=entries, bits=bits)
