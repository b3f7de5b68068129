# Normalizations.

- op: softmax
  doc: The exponentials along an axis, scaled to sum to 1.
  inputs: [x]
  attributes:
    axis: { type: axis, default: -1, doc: The axis. }
  body: |
    powers = exp(sub(x, reduce(x, by="max", axes=[axis])))
    div(powers, reduce(powers, by="sum", axes=[axis]))
  gradient:
    x: mul(out, sub(grad, reduce(mul(grad, out), by="sum", axes=[axis])))
  onnx: { name: Softmax }

- op: log_softmax
  doc: The logarithm of `softmax`, which stays finite where that rounds to 0.
  inputs: [x]
  attributes:
    axis: { type: axis, default: -1, doc: The axis. }
  # When one class is nearly certain, the exponentials sum to 1 and a little, and that little is the whole loss.
  # So the greatest elements, which add 1 each, are counted apart, and the first 1 is never added.
  body: |
    shifted = sub(x, reduce(x, by="max", axes=[axis]))
    greatest = reduce(add(sign(shifted), 1), by="sum", axes=[axis])
    others = reduce(where(equal(shifted, 0), 0, exp(shifted)), by="sum", axes=[axis])
    sub(shifted, log1p(add(others, sub(greatest, 1))))
  gradient:
    x: sub(grad, mul(exp(out), reduce(grad, by="sum", axes=[axis])))
  onnx: { name: LogSoftmax }

- op: hardmax
  doc: 1 at the first greatest element along an axis, and 0 elsewhere.
  inputs: [x]
  attributes:
    axis: { type: axis, default: -1, doc: The axis. }
  body: cast(equal(iota(x, axis=axis), arg_max(x, axis=axis)), to=dtype(x))
  onnx: { name: Hardmax }

- op: standardize
  doc: The operand less its mean over some axes, divided by its standard deviation over them.
  inputs: [x]
  attributes:
    axes: { type: axes, doc: The axes. }
    epsilon: { type: float, default: 1.0e-5, doc: What is added to the variance. }
  # Centring first avoids the cancellation in `mean(x²) - mean(x)²`.
  body: |
    centred = sub(x, reduce(x, by="mean", axes=axes))
    variance = reduce(mul(centred, centred), by="mean", axes=axes)
    mul(centred, reciprocal(sqrt(add(variance, epsilon))))
  gradient:
    x: |
      centred = sub(x, reduce(x, by="mean", axes=axes))
      variance = add(reduce(mul(centred, centred), by="mean", axes=axes), epsilon)
      along = div(reduce(mul(grad, centred), by="mean", axes=axes), variance)
      across = sub(sub(grad, reduce(grad, by="mean", axes=axes)), mul(centred, along))
      mul(across, reciprocal(sqrt(variance)))

- op: layer_normalization
  doc: >-
    The operand standardized over its last axes, then scaled and shifted.
    The second and third results are the mean and the reciprocal of the standard deviation.
  inputs: [x, scale, bias?]
  attributes:
    axis: { type: axis, default: -1, doc: The first of the normalized axes. }
    epsilon: { type: float, default: 1.0e-5, doc: What is added to the variance. }
  outputs: 3
  body: |
    axes = range(axis, rank(x))
    scaled = mul(standardize(x, axes=axes, epsilon=epsilon), scale)
    single = if dtype(x) == f32 then x else cast(x, to=f32)
    mean = reduce(single, by="mean", axes=axes)
    centred = sub(single, mean)
    if result == 0 then (if given(bias) then add(scaled, bias) else scaled)
    else if result == 1 then mean
    else reciprocal(sqrt(add(reduce(mul(centred, centred), by="mean", axes=axes), epsilon)))
  onnx: { name: LayerNormalization }

- op: rms_normalization
  doc: The operand over its root mean square along its last axes, then scaled.
  inputs: [x, scale]
  attributes:
    axis: { type: axis, default: -1, doc: The first of the normalized axes. }
    epsilon: { type: float, default: 1.0e-5, doc: What is added to the mean square. }
  body: |
    square = reduce(mul(x, x), by="mean", axes=range(axis, rank(x)))
    y = mul(x, reciprocal(sqrt(add(square, epsilon))))
    mul(if dtype(y) == dtype(scale) then y else cast(y, to=dtype(scale)), scale)
  onnx: { name: RMSNormalization }

- op: per_channel
  doc: >-
    A vector with one element for each channel of `x[N, C, …]`, in the type and shape that broadcast
    against it. `x[N]` has one channel.
  inputs: [vector, x]
  require:
    - that: rank(x) >= 1 and shape(vector) == [product(shape(x)[1:2])]
      otherwise: the vector needs one element for each index of the operand's axis 1
  body: |
    typed = if dtype(vector) == dtype(x) then vector else cast(vector, to=dtype(x))
    reshape(typed, shape=shape(vector) + [1 for _ in shape(x)[2:]])

- op: batch_normalization
  doc: Each channel of `x[N, C, …]` standardized by given statistics, then scaled and shifted, as at inference.
  inputs: [x, scale, bias, mean, variance]
  statistics: [mean, variance]
  attributes:
    epsilon: { type: float, default: 1.0e-5, doc: What is added to the variance. }
  # The factor and the offset don't read `x`, so they become derived weights.
  body: |
    to = dtype(mean)
    factor = div(if dtype(scale) == to then scale else cast(scale, to=to), sqrt(add(variance, epsilon)))
    offset = sub(if dtype(bias) == to then bias else cast(bias, to=to), mul(mean, factor))
    add(mul(x, per_channel(factor, x)), per_channel(offset, x))
  onnx: { name: BatchNormalization }

- op: batch_normalization_training
  doc: >-
    Each channel of `x[N, C, …]` standardized by its own statistics, then scaled and shifted.
    The second and third results are the running mean and variance, moved towards those statistics.
  inputs: [x, scale, bias, mean, variance]
  statistics: [mean, variance]
  attributes:
    epsilon: { type: float, default: 1.0e-5, doc: What is added to the variance. }
    momentum: { type: float, default: 0.9, doc: The share of the old running statistics in the new. }
  outputs: 3
  body: |
    axes = [0] + range(2, rank(x))
    centre = reduce(x, by="mean", axes=axes)
    centred = sub(x, centre)
    own = if result == 1 then centre else reduce(mul(centred, centred), by="mean", axes=axes)
    old = if result == 1 then mean else variance
    if result == 0 then add(mul(standardize(x, axes=axes, epsilon=epsilon), per_channel(scale, x)), per_channel(bias, x))
    else add(mul(old, momentum), mul(cast(reshape(own, shape=shape(old)), to=dtype(old)), 1 - momentum))

- op: instance_normalization
  doc: Each channel of each sample of `x[N, C, …]` standardized, then scaled and shifted.
  inputs: [x, scale, bias]
  attributes:
    epsilon: { type: float, default: 1.0e-5, doc: What is added to the variance. }
  body: |
    y = standardize(x, axes=range(2, rank(x)), epsilon=epsilon)
    add(mul(y, per_channel(scale, x)), per_channel(bias, x))
  onnx: { name: InstanceNormalization }

- op: group_normalization
  doc: >-
    Each group of channels of each sample of `x[N, C, …]` standardized, then scaled and shifted.
    The scale and the bias have one element for each channel, or for each group.
  inputs: [x, scale, bias]
  attributes:
    num_groups: { type: size, doc: How many groups the channels form. }
    epsilon: { type: float, default: 1.0e-5, doc: What is added to the variance. }
  require:
    - that: rank(x) >= 2 and num_groups > 0 and shape(x)[1] % num_groups == 0
      otherwise: "`num_groups` must divide the channels"
  body: |
    grouped = reshape(x, shape=[shape(x)[0], num_groups, shape(x)[1] / num_groups, product(shape(x)[2:])])
    y = standardize(grouped, axes=[2, 3], epsilon=epsilon)
    each = [num_groups, -1, 1]
    reshape(add(mul(y, reshape(scale, shape=each)), reshape(bias, shape=each)), shape=shape(x))
  onnx: { name: GroupNormalization }

- op: mean_variance_normalization
  doc: The operand less its mean over some axes, divided by its standard deviation plus `epsilon`.
  inputs: [x]
  attributes:
    axes: { type: axes, default: [0, 2, 3], doc: The axes. }
    epsilon: { type: float, default: 1.0e-9, doc: What is added to the standard deviation. }
  body: |
    centred = sub(x, reduce(x, by="mean", axes=axes))
    div(centred, add(sqrt(reduce(mul(centred, centred), by="mean", axes=axes)), epsilon))
  onnx: { name: MeanVarianceNormalization }

- op: lp_normalization
  doc: The operand over its norm along an axis, or 0 where that norm is 0.
  inputs: [x]
  attributes:
    axis: { type: axis, default: -1, doc: The axis. }
    p: { type: int, default: 2, doc: The order of the norm. }
  require:
    - { that: p == 1 or p == 2, otherwise: "`p` must be 1 or 2" }
  body: |
    norm = if p == 1 then reduce_l1(x, axes=[axis]) else reduce_l2(x, axes=[axis])
    div(x, where(equal(norm, 0), 1, norm))
  onnx: { name: LpNormalization }

- op: lrn
  doc: Local response normalization. Each element of `x[N, C, …]` is damped by the squares in nearby channels.
  inputs: [x]
  attributes:
    size: { type: size, doc: How many channels are near. }
    alpha: { type: float, default: 0.0001, doc: The weight of their mean square. }
    beta: { type: float, default: 0.75, doc: The power of the divisor. }
    bias: { type: float, default: 1.0, doc: What is added to the weighted mean square. }
  require:
    - { that: rank(x) >= 2 and size > 0, otherwise: it needs channels on axis 1 and a positive `size` }
  body: |
    squares = reshape(mul(x, x), shape=[shape(x)[0], 1, shape(x)[1], product(shape(x)[2:])])
    pads = [int((size - 1) / 2), 0, int(size / 2), 0]
    near = average_pool(squares, kernel_shape=[size, 1], pads=pads, count_include_pad=true)
    div(x, pow(add(mul(reshape(near, shape=shape(x)), alpha), bias), beta))
  onnx: { name: LRN }
