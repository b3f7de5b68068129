# Dense layers and losses.

- op: gemm
  doc: "`alpha * matmul(a, b) + beta * c`, where either matrix may be transposed first."
  inputs: [a, b, c?]
  attributes:
    alpha: { type: float, default: 1.0, doc: The scale of the product. }
    beta: { type: float, default: 1.0, doc: The scale of `c`. }
    trans_a: { type: bool, default: false, doc: Whether to swap the last two axes of `a`. }
    trans_b: { type: bool, default: false, doc: Whether to transpose `b`. }
  require:
    - { that: rank(b) == 2, otherwise: "`b` must be a matrix; `matmul` takes batches of them" }
  body: |
    axes = range(rank(a))
    rows = if trans_a then transpose(a, perm=axes[:-2] + reversed(axes[-2:])) else a
    plain = matmul(rows, if trans_b then transpose(b) else b)
    scaled = if alpha == 1 then plain else mul(plain, alpha)
    if given(c) and beta != 0 then add(scaled, if beta == 1 then c else mul(c, beta)) else scaled
  onnx: { name: Gemm }

- op: grouped_matmul
  doc: Each row of `x[M, K]` times the matrices of `w[G, K, N]` that `groups[M, S]` picks, plus their `bias[G, N]`.
  inputs: [x, w, groups, bias?]
  attributes:
    trans_b: { type: bool, default: false, doc: "Whether `w` is `[G, N, K]`." }
  require:
    - { that: rank(x) == 2 and rank(w) == 3 and rank(groups) == 2, otherwise: "their ranks must be 2, 3 and 2" }
  body: |
    picked = gather(if trans_b then transpose(w, perm=[0, 2, 1]) else w, groups)
    y = squeeze(matmul(unsqueeze(x, axes=[1, 2]), picked), axes=[2])
    if given(bias) then add(y, gather(bias, groups)) else y
  onnx: { name: GroupedMatMul }

- op: negative_log_likelihood_loss
  doc: The negated element of `x[N, C, …]` at each class in `target[N, …]`, times that class's `weight[C]`.
  inputs: [x, target, weight?]
  attributes: &loss
    reduction:
      type: text
      one_of: [none, sum, mean]
      default: mean
      doc: How the losses are combined. The mean is over the weights.
    ignore_index: { type: int, default: 9223372036854775807, doc: A target that adds nothing to the loss. }
  require: &one_target_each
    - that: rank(x) >= 2 and shape(target) == shape(x)[:1] + shape(x)[2:]
      otherwise: the targets need the operand's shape without axis 1
  body: |
    is_ignored = equal(cast(target, to=i64), ignore_index)
    class = where(is_ignored, 0, target)
    picked = squeeze(gather_elements(x, unsqueeze(class, axes=[1]), axis=1), axes=[1])
    share = where(is_ignored, 0, if given(weight) then gather(weight, class) else tensor(1, dtype(x)))
    losses = where(is_ignored, 0, mul(neg(picked), share))
    total = reduce_sum(losses, keepdims=false)
    if reduction == "none" then losses
    else if reduction == "sum" then total
    else div(total, reduce_sum(share, keepdims=false))
  onnx: { name: NegativeLogLikelihoodLoss }

- op: softmax_cross_entropy_loss
  doc: The `negative_log_likelihood_loss` of the `log_softmax` of `x[N, C, …]`, which is the second result.
  inputs: [x, target, weight?]
  attributes: *loss
  require: *one_target_each
  outputs: 2
  body: |
    logs = log_softmax(x, axis=1)
    if result == 1 then logs
    else negative_log_likelihood_loss(logs, target, weight..., reduction=reduction, ignore_index=ignore_index)
  onnx: { name: SoftmaxCrossEntropyLoss }

- op: conv_weight_gradient
  doc: The gradient of `conv` for its weight, given the gradient of its result, `upstream[N, M, …]`.
  inputs: [x, upstream]
  attributes:
    kernel_shape: { type: sizes, doc: The weight's extent along each spatial axis. }
    strides: { type: sizes, default: "[1 for _ in kernel_shape]", doc: The conv's step along each spatial axis. }
    dilations: { type: sizes, default: "[1 for _ in kernel_shape]", doc: The spacing of its taps. }
    before: { type: sizes, default: "[0 for _ in kernel_shape]", doc: Its zeros before each spatial axis. }
    group: { type: size, default: 1, doc: How many groups the channels form. }
  require:
    - that: rank(x) >= 3 and rank(upstream) == rank(x) and shape(x)[0] == shape(upstream)[0]
      otherwise: the operands need one rank, of at least 3, and one batch
    - that: all([len(list) == rank(x) - 2 for list in [kernel_shape, strides, dilations, before]])
      otherwise: each list needs one entry for each spatial axis
    - { that: "group > 0 and shape(x)[1] % group == 0", otherwise: "`group` must divide the channels" }
  # It is a conv whose filters are `upstream`, and which sums over the batch. The channels become one more spatial
  # axis, so the result is one wide product, already in the weight's order, and nothing is unfolded into memory.
  body: |
    spatial = range(len(kernel_shape))
    batch = shape(x)[0]
    channels = shape(x)[1] / group
    results = shape(upstream)[1]
    reach = [(shape(upstream)[i + 2] - 1) * strides[i] + (kernel_shape[i] - 1) * dilations[i] + 1 for i in spatial]
    lead = [min(before[i], reach[i]) for i in spatial]
    extents = [min(shape(x)[i + 2], reach[i] - lead[i]) for i in spatial]
    read = if extents == shape(x)[2:] then x
      else slice(x, starts=[0 for _ in spatial], ends=extents, axes=range(2, rank(x)))
    grouped = if group == 1 or batch == 1 then read
      else transpose(reshape(read, shape=[batch, group, channels] + extents), perm=[1, 0] + range(2, rank(x) + 1))
    filters = if batch == 1 then upstream else transpose(upstream, perm=[1, 0] + range(2, rank(x)))
    is_pointwise = product(kernel_shape) == 1 and sum(lead) == 0 and extents == reach and reach == shape(upstream)[2:]
    sums = if is_pointwise and batch * group == 1
      then matmul(reshape(upstream, shape=[results, product(extents)]),
        transpose(reshape(read, shape=[channels, product(extents)])))
      else conv(reshape(grouped, shape=[1, group * batch, channels] + extents),
        reshape(filters, shape=[results, batch, 1] + shape(upstream)[2:]),
        strides=[1] + dilations, dilations=[1] + strides, group=group,
        pads=[0] + lead + [0] + [reach[i] - lead[i] - extents[i] for i in spatial])
    reshape(sums, shape=[results, channels] + kernel_shape)

- op: causal_conv_with_state
  doc: >-
    The depthwise `conv` of `x[N, C, L]` with `w[C, 1, K]`, in which each step sees only itself and earlier ones.
    `past` holds the steps before the first, or else those are zeros. The second result is the next call's `past`.
  inputs: [x, w, bias?, past?]
  attributes:
    dilation: { type: size, default: 1, doc: The spacing of the window's taps. }
    activation: { type: text, one_of: [none, silu, swish], default: none, doc: Whether a `swish` follows. }
  require:
    - that: rank(x) == 3 and rank(w) == 3 and shape(w)[:2] == [shape(x)[1], 1] and shape(w)[2] > 0 and dilation > 0
      otherwise: it needs three axes, one filter for each channel, and a positive dilation
    - that: not(given(past)) or shape(past) == shape(x)[:2] + [(shape(w)[2] - 1) * dilation]
      otherwise: "`past` needs as many steps as the window reaches back"
  outputs: 2
  body: |
    reach = (shape(w)[2] - 1) * dilation
    steps = shape(x)[2]
    all = if given(past) then concat(past, x, axis=2) else pad(x, pads=[0, 0, reach, 0, 0, 0])
    y = if steps == 0 then x else conv(all, w, bias..., dilations=[dilation], group=shape(x)[1])
    if result == 1 then slice(all, starts=[steps], ends=[steps + reach], axes=[2])
    else if activation == "none" then y
    else swish(y)
  onnx: { name: CausalConvWithState }

- op: eliminate
  doc: >-
    One step of Gaussian elimination, with pivoting, on each square matrix. The first result lacks the first row and
    column. Its determinant, times the second result, is the operand's.
  inputs: [x]
  require:
    - that: is_float(x) and rank(x) >= 2 and shape(x)[-1] == shape(x)[-2] and shape(x)[-1] > 0
      otherwise: it works on square matrices of floats
  outputs: 2
  body: |
    n = shape(x)[-1]
    chosen = arg_max(abs(slice(x, starts=[0], ends=[1], axes=[-1])), axis=-2)
    row = gather_elements(x, expand(chosen, shape=[1, n]), axis=-2)
    pivot = slice(row, starts=[0], ends=[1], axes=[-1])
    swapped = where(equal(iota(x, axis=-2), chosen), slice(x, starts=[0], ends=[1], axes=[-2]), x)
    factors = div(slice(swapped, starts=[1, 0], ends=[n, 1], axes=[-2, -1]), where(equal(pivot, 0), 1, pivot))
    if result == 1 then squeeze(where(equal(chosen, 0), pivot, neg(pivot)), axes=[-2, -1])
    else sub(slice(swapped, starts=[1, 1], ends=[n, n], axes=[-2, -1]), mul(factors, slice(row, starts=[1], ends=[n], axes=[-1])))
