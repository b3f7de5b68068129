# Reductions, selections and pools. A reduction that keeps its axes is one kernel.

- op: reduce_sum
  doc: The sum along some axes.
  inputs: [x]
  attributes: &reduction
    axes: { type: axes, default: range(rank(x)), doc: The axes. }
    keepdims: { type: bool, default: true, doc: "Whether they remain, with extent 1." }
  body: |
    y = reduce(x, by="sum", axes=axes)
    if keepdims then y else squeeze(y, axes=axes)
  onnx: { name: ReduceSum, inputs: [x, axes] }

- op: reduce_mean
  doc: The mean along some axes.
  inputs: [x]
  attributes: *reduction
  body: |
    y = reduce(x, by="mean", axes=axes)
    if keepdims then y else squeeze(y, axes=axes)
  onnx: { name: ReduceMean, inputs: [x, axes] }

- op: reduce_prod
  doc: The product along some axes.
  inputs: [x]
  attributes: *reduction
  body: |
    y = reduce(x, by="product", axes=axes)
    if keepdims then y else squeeze(y, axes=axes)
  onnx: { name: ReduceProd, inputs: [x, axes] }

- op: reduce_max
  doc: The greatest element along some axes.
  inputs: [x]
  attributes: *reduction
  body: |
    y = reduce(x, by="max", axes=axes)
    if keepdims then y else squeeze(y, axes=axes)
  onnx: { name: ReduceMax, inputs: [x, axes] }

- op: reduce_min
  doc: The least element along some axes.
  inputs: [x]
  attributes: *reduction
  body: |
    y = reduce(x, by="min", axes=axes)
    if keepdims then y else squeeze(y, axes=axes)
  onnx: { name: ReduceMin, inputs: [x, axes] }

- op: reduce_sum_square
  doc: The sum of the squares along some axes.
  inputs: [x]
  attributes: *reduction
  body: reduce_sum(mul(x, x), axes=axes, keepdims=keepdims)
  onnx: { name: ReduceSumSquare, inputs: [x, axes] }

- op: reduce_l1
  doc: The sum of the magnitudes along some axes.
  inputs: [x]
  attributes: *reduction
  body: reduce_sum(abs(x), axes=axes, keepdims=keepdims)
  onnx: { name: ReduceL1, inputs: [x, axes] }

- op: reduce_l2
  doc: The Euclidean norm along some axes.
  inputs: [x]
  attributes: *reduction
  body: |
    real = if is_float(x) then x else cast(x, to=f64)
    y = sqrt(reduce_sum_square(real, axes=axes, keepdims=keepdims))
    if dtype(y) == dtype(x) then y else cast(y, to=dtype(x))
  gradient:
    # A norm of 0 has no slope, and the body's would be NaN.
    x: |
      kept = [if a in axes then 1 else shape(x)[a] for a in range(rank(x))]
      mul(x, reshape(div(grad, where(equal(out, 0), 1, out)), shape=kept))
  onnx: { name: ReduceL2, inputs: [x, axes] }

- op: reduce_log_sum
  doc: The logarithm of the sum along some axes.
  inputs: [x]
  attributes: *reduction
  body: |
    real = if is_float(x) then x else cast(x, to=f64)
    y = log(reduce_sum(real, axes=axes, keepdims=keepdims))
    if is_float(x) then y else cast(y, to=dtype(x))
  onnx: { name: ReduceLogSum, inputs: [x, axes] }

- op: reduce_log_sum_exp
  doc: The logarithm of the sum of the exponentials along some axes, in a form that never overflows.
  inputs: [x]
  attributes: *reduction
  body: |
    real = if is_float(x) then x else cast(x, to=f64)
    greatest = reduce(real, by="max", axes=axes)
    shift = where(is_inf(greatest), 0, greatest)
    logs = add(log(reduce(exp(sub(real, shift)), by="sum", axes=axes)), shift)
    y = if is_float(x) then logs else cast(logs, to=dtype(x))
    if keepdims then y else squeeze(y, axes=axes)
  onnx: { name: ReduceLogSumExp, inputs: [x, axes] }

- op: arg_max
  doc: The i64 index of the greatest element along an axis, or of a NaN if there is one.
  inputs: [x]
  attributes: &selection
    axis: { type: axis, default: 0, doc: The axis. }
    keepdims: { type: bool, default: true, doc: "Whether it remains, with extent 1." }
    select_last_index: { type: bool, default: false, doc: Whether the last of equal elements is chosen. }
  body: |
    index = arg_sort(x, axis=axis, k=1, largest=true, select_last_index=select_last_index)
    if keepdims then index else squeeze(index, axes=[axis])
  onnx: { name: ArgMax }

- op: arg_min
  doc: The i64 index of the least element along an axis, or of a NaN if there is one.
  inputs: [x]
  attributes: *selection
  # NaN sorts as the largest, and stays NaN when it is negated.
  body: |
    keys = if is_float(x) then neg(x) else x
    index = arg_sort(keys, axis=axis, k=1, largest=is_float(x), select_last_index=select_last_index)
    if keepdims then index else squeeze(index, axes=[axis])
  onnx: { name: ArgMin }

- op: top_k
  doc: The `k` greatest or least elements along an axis, in order, and then their i64 indices.
  inputs: [x]
  attributes:
    k: { type: size, doc: How many to take. }
    axis: { type: axis, default: -1, doc: The axis. }
    largest: { type: bool, default: true, doc: Whether to take the greatest. }
  outputs: 2
  body: |
    indices = arg_sort(x, axis=axis, k=k, largest=largest)
    if result == 0 then gather_elements(x, indices, axis=axis) else indices
  onnx: { name: TopK, inputs: [x, k] }

- op: global_average_pool
  doc: The mean of each channel of `x[N, C, …]`.
  inputs: [x]
  body: reduce(x, by="mean", axes=range(2, rank(x)))
  onnx: { name: GlobalAveragePool }

- op: global_max_pool
  doc: The greatest element of each channel of `x[N, C, …]`.
  inputs: [x]
  body: reduce(x, by="max", axes=range(2, rank(x)))
  onnx: { name: GlobalMaxPool }

- op: global_lp_pool
  doc: The norm of each channel of `x[N, C, …]`.
  inputs: [x]
  attributes:
    p: &order { type: float, default: 2, doc: The order of the norm. }
  require: &positive_order
    - { that: p > 0, otherwise: "`p` must be positive" }
  body: pow(reduce(pow(abs(x), p), by="sum", axes=range(2, rank(x))), 1 / p)
  onnx: { name: GlobalLpPool }

- op: lp_pool
  doc: The norm of each window of `x[N, C, …]`.
  inputs: [x]
  attributes:
    kernel_shape: { type: sizes, doc: The window's extent along each spatial axis. }
    strides: { type: sizes, default: "[1 for _ in kernel_shape]", doc: The step along each spatial axis. }
    dilations: { type: sizes, default: "[1 for _ in kernel_shape]", doc: The spacing of the window's taps. }
    pads:
      type: sizes
      default: "[0 for _ in kernel_shape + kernel_shape]"
      doc: The zeros before each spatial axis, then those after each.
    ceil_mode: { type: bool, default: false, doc: Whether a last window that overhangs the padding counts. }
    p: *order
  require: *positive_order
  # Zeros under an overhanging window make every mean one of the same count.
  body: |
    n = len(kernel_shape)
    windows = shape(max_pool(x, kernel_shape=kernel_shape, strides=strides, dilations=dilations, pads=pads,
      ceil_mode=ceil_mode))[2:]
    ends = [(windows[i] - 1) * strides[i] + (kernel_shape[i] - 1) * dilations[i] + 1 for i in range(n)]
    after = [max(0, ends[i] - pads[i] - shape(x)[i + 2]) for i in range(n)]
    mean = average_pool(pow(abs(x), p), kernel_shape=kernel_shape, strides=strides, dilations=dilations,
      pads=pads[:n] + after, count_include_pad=true)
    pow(mul(mean, product(kernel_shape)), 1 / p)
  onnx: { name: LpPool }
