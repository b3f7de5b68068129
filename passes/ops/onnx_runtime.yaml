# What ONNX Runtime's optimizers and quantizers write. `docs/reference/onnx.md` says which operator
# imports as each. None has an `onnx:` key, so that a project's own declaration can take its place.

- op: ort_activation
  doc: The activation that a fused op names, with its parameters in the order that ONNX gives them.
  inputs: [x]
  attributes:
    activation: &activation
      type: text
      one_of: [none, Relu, Sigmoid, Tanh, Softplus, Softsign, HardSwish, LeakyRelu, Elu,
        ThresholdedRelu, Clip, HardSigmoid, Selu, ScaledTanh, ParametricSoftplus]
      default: none
      doc: The activation, by its name in ONNX.
    parameters: { type: floats, default: [], doc: Its parameters. }
  require:
    - that: len(parameters) >= 1 or not(activation in ["LeakyRelu", "Elu", "ThresholdedRelu"])
      otherwise: this activation needs a parameter
    - that: >-
        len(parameters) >= 2
        or not(activation in ["Clip", "HardSigmoid", "Selu", "ScaledTanh", "ParametricSoftplus"])
      otherwise: this activation needs two parameters
  body: |
    p = parameters
    if activation == "none" then x
    else if activation == "Relu" then relu(x)
    else if activation == "Sigmoid" then sigmoid(x)
    else if activation == "Tanh" then tanh(x)
    else if activation == "Softplus" then softplus(x)
    else if activation == "Softsign" then softsign(x)
    else if activation == "HardSwish" then hard_swish(x)
    else if activation == "LeakyRelu" then leaky_relu(x, alpha=p[0])
    else if activation == "Elu" then elu(x, alpha=p[0])
    else if activation == "ThresholdedRelu" then thresholded_relu(x, alpha=p[0])
    else if activation == "Clip" then clip(x, p[0], p[1])
    else if activation == "HardSigmoid" then hard_sigmoid(x, alpha=p[0], beta=p[1])
    else if activation == "Selu" then selu(x, alpha=p[0], gamma=p[1])
    else if activation == "ScaledTanh" then mul(tanh(mul(x, p[1])), p[0])
    else mul(softplus(mul(x, p[1])), p[0])

- op: ort_fused_conv
  doc: A `conv`, plus `z`, and then an activation.
  inputs: [x, w, bias?, z?]
  attributes:
    strides: { type: sizes, doc: The step along each spatial axis. }
    dilations: { type: sizes, doc: The spacing of the window's taps. }
    pads: { type: sizes, doc: "The zeros before each spatial axis, then after each." }
    group: { type: size, default: 1, doc: How many groups the channels form. }
    activation: *activation
    activation_params: { type: floats, default: [], doc: Its parameters. }
  body: |
    y = conv(x, w, bias..., strides=strides, dilations=dilations, pads=pads, group=group)
    total = if given(z) then add(y, z) else y
    ort_activation(total, activation=activation, parameters=activation_params)

- op: ort_fused_gemm
  doc: A `gemm`, and then an activation. Its parameters default as they do in ONNX.
  inputs: [a, b, c?]
  attributes:
    alpha: &alpha { type: float, default: 1.0, doc: The scale of the product. }
    beta: { type: float, default: 1.0, doc: The scale of `c`. }
    trans_a: &trans_a { type: bool, default: false, doc: Whether to swap the last two axes of `a`. }
    trans_b: &trans_b { type: bool, default: false, doc: Whether to swap the last two axes of `b`. }
    activation: *activation
    activation_alpha:
      type: float
      default: >-
        if activation == "LeakyRelu" then 0.01 else if activation == "HardSigmoid" then 0.2
        else if activation == "Selu" then 1.6732632 else 1.0
      doc: Its `alpha`.
    activation_beta:
      type: float
      default: if activation == "HardSigmoid" then 0.5 else 1.0
      doc: Its `beta`.
    activation_gamma: { type: float, default: 1.050701, doc: Its `gamma`. }
  require:
    - { that: activation != "Clip", otherwise: it has no attributes for the bounds of `Clip` }
  body: |
    y = gemm(a, b, c..., alpha=alpha, beta=beta, trans_a=trans_a, trans_b=trans_b)
    second = if activation == "Selu" then activation_gamma else activation_beta
    ort_activation(y, activation=activation, parameters=[activation_alpha, second])

- op: ort_fused_matmul
  doc: "`alpha * matmul(a, b)`, where the axes of either may be moved first."
  inputs: [a, b]
  attributes:
    alpha: *alpha
    trans_a: *trans_a
    trans_b: *trans_b
    trans_batch_a:
      type: bool
      default: false
      doc: Whether the first axis of `a` moves to just before its last, ahead of any swap.
    trans_batch_b: { type: bool, default: false, doc: The same for `b`. }
  require:
    - that: not(trans_batch_a or trans_batch_b) or rank(a) >= 3 and rank(a) == rank(b)
      otherwise: to move a batch axis, the operands need one rank, of at least 3
  body: |
    i = if trans_batch_a then range(1, rank(a) - 1) + [0, rank(a) - 1] else range(rank(a))
    j = if trans_batch_b then range(1, rank(b) - 1) + [0, rank(b) - 1] else range(rank(b))
    a_axes = if trans_a and rank(a) > 1 then i[:-2] + reversed(i[-2:]) else i
    b_axes = if trans_b and rank(b) > 1 then j[:-2] + reversed(j[-2:]) else j
    y = matmul(if a_axes == range(rank(a)) then a else transpose(a, perm=a_axes),
      if b_axes == range(rank(b)) then b else transpose(b, perm=b_axes))
    if alpha == 1 then y else mul(y, alpha)

- op: ort_bias_gelu
  doc: The `gelu` of the operand plus a bias.
  inputs: [x, bias?]
  attributes:
    approximate: { type: text, one_of: [none, tanh], default: none, doc: The form of the `gelu`. }
  body: gelu(if given(bias) then add(x, bias) else x, approximate=approximate)

- op: ort_simplified_layer_normalization
  doc: An `rms_normalization`, and then the reciprocal of the root mean square, as f32.
  inputs: [x, scale]
  attributes:
    axis: { type: axis, default: -1, doc: The first of the normalized axes. }
    epsilon: { type: float, default: 1.0e-5, doc: What is added to the mean square. }
  outputs: 2
  body: |
    single = if dtype(x) == f32 then x else cast(x, to=f32)
    square = reduce(mul(single, single), by="mean", axes=range(axis, rank(x)))
    if result == 0 then rms_normalization(x, scale, axis=axis, epsilon=epsilon)
    else reciprocal(sqrt(add(square, epsilon)))

- op: ort_skip_sum
  doc: What a skip layer normalization normalizes, which is `x + skip + bias`.
  inputs: [x, skip, bias?]
  attributes:
    wide: &wide { type: bool, default: false, doc: "Whether the sum is f32, and not rounded to f16." }
  require:
    - that: broadcast(shape(x), shape(skip)) == shape(x)
      otherwise: "`skip` must broadcast to the shape of `x`"
  body: |
    total = add(if given(bias) then add(x, bias) else x, skip)
    if wide then cast(total, to=f32) else total

- op: ort_embedding_sum
  doc: The sum of each token's rows in the tables of words, of positions and of segments.
  inputs: [words, word_ids, positions, position_ids, segments?, segment_ids?]
  attributes:
    wide: *wide
  require:
    - { that: given(segments) == given(segment_ids), otherwise: segments need a table and ids }
  body: |
    placed = add(gather(words, word_ids), gather(positions, position_ids))
    total = if given(segments) then add(placed, gather(segments, segment_ids)) else placed
    if wide then cast(total, to=f32) else total

- op: ort_attention_mask
  doc: >-
    What a mask of integers adds to the scores against `keys[batch, heads, sequence, features]`,
    of which it reads only the type. The mask is each sample's end `[batch]`, those and then each
    start `[2 * batch]`, or is positive where a key is seen, as `[batch, keys]` or
    `[batch, queries, keys]`.
  inputs: [mask, keys]
  attributes:
    hidden: { type: float, default: -10000.0, doc: What is added where a key is hidden. }
  body: |
    batch = shape(keys)[0]
    key = reshape(iota(keys, axis=2), shape=[1, 1, 1, shape(keys)[2]])
    bounds = reshape(cast(mask, to=i64), shape=[size(mask), 1, 1, 1])
    is_early = less(key, slice(bounds, starts=[0], ends=[batch]))
    is_seen = if rank(mask) == 3 then greater(unsqueeze(mask, axes=[1]), 0)
      else if rank(mask) == 2 then greater(unsqueeze(mask, axes=[1, 2]), 0)
      else if size(mask) == batch then is_early
      else and(is_early, greater_or_equal(key, slice(bounds, starts=[batch], ends=[2 * batch])))
    where(is_seen, tensor(0, dtype(keys)), tensor(hidden, dtype(keys)))

- op: ort_rotary_embedding
  doc: >-
    A `rotary_embedding` from tables of `[positions, pairs]`. `positions` is `[batch, sequence]`,
    or is just the position of the first step.
  inputs: [x, positions, cos, sin]
  attributes:
    interleaved: { type: bool, default: false, doc: Whether a pair is two neighbours. }
    num_heads: { type: size, default: 0, doc: "The number of heads, or 0 if the tables tell it." }
    rotary_embedding_dim:
      type: size
      default: 0
      doc: How many features are rotated, or 0 for all.
  require:
    - that: rank(x) in [3, 4] and rank(cos) == 2 and shape(cos) == shape(sin) and size(cos) > 0
      otherwise: it needs three or four axes, and two tables of one shape
    - that: rank(positions) == 2 or size(positions) == 1
      otherwise: the positions must be one number, or one for each step of each sample
    - that: rank(x) == 4 or num_heads > 0 or rotary_embedding_dim == 0
      otherwise: "`rotary_embedding_dim` needs `num_heads`"
    - that: >-
        if rotary_embedding_dim > 0 then rotary_embedding_dim == 2 * shape(cos)[1]
        else if rank(x) == 4 then shape(x)[3] == 2 * shape(cos)[1]
        else if num_heads > 0 then shape(x)[2] == num_heads * 2 * shape(cos)[1]
        else shape(x)[2] % (2 * shape(cos)[1]) == 0
      otherwise: the tables need one column for each pair of features that is rotated
  body: |
    steps = shape(x)[-2]
    all = tensor(range(bound(steps)), dtype(positions))
    offsets = reshape(if is_bounded(steps) then slice(all, starts=[0], ends=[steps]) else all, shape=[1, steps])
    each = if rank(positions) == 2 then positions else add(offsets, reshape(positions, shape=[]))
    heads = if rank(x) == 4 or num_heads > 0 then num_heads else shape(x)[2] / (2 * shape(cos)[1])
    rotary_embedding(x, cos, sin, each,
      interleaved=interleaved, num_heads=heads, rotary_embedding_dim=rotary_embedding_dim)

- op: ort_first_new_positions
  doc: >-
    The position of each sample's first step in `x[batch, steps, features]`, given that of its last. A sample that is
    shorter than the steps starts at 0, and is padded. It reads only the type of `x`.
  inputs: [last, x]
  require:
    - that: is_integer(last) and size(last) == shape(x)[0]
      otherwise: "`seqlens_k` needs an integer for each sample"
  # A negative length gives a position past any cache, so that the run stops at it.
  body: |
    each = cast(reshape(last, shape=shape(x)[:1]), to=i64)
    where(less(each, 0), 1000000000, max(sub(add(each, 1), shape(x)[1]), 0))

- op: ort_new_positions
  doc: The position of each step of `x[batch, steps, features]`, given each sample's first. It reads only the type of `x`.
  inputs: [first, x]
  body: add(reshape(first, shape=[shape(x)[0], 1]), reshape(iota(x, axis=1), shape=[1, shape(x)[1]]))

- op: ort_given_positions
  doc: >-
    The position of each step of `x[batch, steps, features]`, from those that are `listed`. In a first prompt, where each
    sample's `first` is 0, only the very first of them counts, and the steps follow on from it.
  inputs: [listed, first, x]
  require:
    - { that: rank(listed) == 2, otherwise: "`position_ids` needs a position for each step of each sample" }
  body: |
    is_very_first = equal(add(iota(listed, axis=0), iota(listed, axis=1)), 0)
    very_first = reduce_sum(where(is_very_first, listed, 0))
    following = add(very_first, reshape(iota(x, axis=1), shape=[1, shape(x)[1]]))
    where(equal(reduce_max(first), 0), following, listed)

- op: ort_lengths_with_steps
  doc: The length of each sample with the steps of `x[batch, steps, features]`, of which it reads only the type.
  inputs: [first, x]
  body: add(first, shape(x)[1])

- op: ort_integer_to_float
  doc: The sums of a `matmul_integer` times both scales, which broadcast against them, plus a bias.
  inputs: [sums, a_scale, b_scale, bias?]
  body: |
    to = dtype(a_scale)
    y = if to == f32 then mul(cast(sums, to=f32), mul(a_scale, b_scale))
      else cast(mul(cast(sums, to=f32), mul(cast(a_scale, to=f32), cast(b_scale, to=f32))), to=to)
    if given(bias) then add(y, bias) else y
