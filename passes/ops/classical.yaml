# The linear models of `ai.onnx.ml`, and the steps that prepare their features. An operand is
# `[samples, features]`, or one sample. The importer makes constants of a node's lists of numbers.

- op: ml_scaler
  doc: "`(x - offset) * scale`, as f32. Each has one element, or one for each feature."
  inputs: [x, offset, scale]
  require:
    - that: >-
        size(offset) == 1 and size(scale) == 1
        or rank(x) in [1, 2] and all([n in [1, shape(x)[-1]] for n in [size(offset), size(scale)]])
      otherwise: "`offset` and `scale` need one number, or one for each feature of a sample"
  body: |
    y = if dtype(x) == f64 then mul(sub(x, cast(offset, to=f64)), cast(scale, to=f64))
      else mul(sub(if dtype(x) == f32 then x else cast(x, to=f32), offset), scale)
    if dtype(y) == f32 then y else cast(y, to=f32)

- op: ml_normalizer
  doc: Each sample over its norm, as f32. One whose norm is 0 stays as it is.
  inputs: [x]
  attributes:
    norm:
      type: text
      one_of: [MAX, L1, L2]
      default: MAX
      doc: The norm. `MAX` is the greatest feature, with its sign.
  require:
    - { that: "rank(x) in [1, 2]", otherwise: it needs one or two axes }
  body: |
    single = if dtype(x) == f32 then x else cast(x, to=f32)
    divisor = if norm == "MAX" then reduce_max(single, axes=[-1])
      else if norm == "L1" then reduce_l1(single, axes=[-1])
      else reduce_l2(single, axes=[-1])
    div(single, where(equal(divisor, 0), 1, divisor))

- op: ml_post_transform
  doc: What a model does last to its scores `[samples, targets]`.
  inputs: [x]
  attributes:
    post_transform: &post_transform
      type: text
      one_of: [NONE, LOGISTIC, SOFTMAX, SOFTMAX_ZERO, PROBIT]
      default: NONE
      doc: What is done to the scores. `SOFTMAX_ZERO` leaves out those within 1e-7 of 0.
  body: |
    # The probit is Winitzki's approximation, with 0.147 as its constant, as in ONNX Runtime.
    centred = sub(mul(x, 2), 1)
    logs = log(mul(sub(1, centred), add(centred, 1)))
    middle = add(mul(logs, 0.5), 2 / (3.14159 * 0.147))
    root = sqrt(sub(sqrt(sub(mul(middle, middle), div(logs, 0.147))), middle))
    if post_transform == "NONE" then x
    else if post_transform == "LOGISTIC" then sigmoid(x)
    else if post_transform == "SOFTMAX" then softmax(x)
    else if post_transform == "SOFTMAX_ZERO" then softmax(where(greater(abs(x), 1e-7), x, -inf))
    else mul(where(less(centred, 0), neg(root), root), sqrt(2))

- op: ml_linear_regressor
  doc: The f32 scores `[samples, targets]` of `coefficients[targets, features]` and intercepts.
  inputs: [x, coefficients, intercepts?]
  attributes:
    post_transform: *post_transform
  require:
    - that: rank(x) in [1, 2] and shape(x)[-1:] == shape(coefficients)[1:]
      otherwise: it needs one or two axes, and each target one coefficient for each feature
  body: |
    single = if dtype(x) == f32 then x else cast(x, to=f32)
    samples = if rank(x) == 1 then unsqueeze(single, axes=[0]) else single
    scores = gemm(samples, coefficients, intercepts..., trans_b=true)
    ml_post_transform(scores, post_transform=post_transform)

- op: ml_linear_classifier
  doc: >-
    The label of each sample's best class, and then the scores of all the classes. With one row of
    coefficients, a positive score picks the second of two labels, and the first class's score is
    1 less the second's.
  inputs: [x, labels, coefficients, intercepts?]
  attributes:
    post_transform: *post_transform
  require:
    - that: rank(coefficients) == 2 and shape(labels) == [max(shape(coefficients)[0], 2)]
      otherwise: it needs one label for each row of coefficients, or two labels for one row
  outputs: 2
  body: |
    is_binary = shape(coefficients)[0] == 1
    raw = ml_linear_regressor(x, coefficients, intercepts...)
    best = if is_binary then cast(greater(squeeze(raw, axes=[1]), 0), to=i64)
      else arg_max(raw, axis=1, keepdims=false)
    scores = ml_post_transform(raw, post_transform=post_transform)
    if result == 0 then gather(labels, best)
    else if is_binary then concat(sub(1, scores), scores, axis=1)
    else scores

- op: ml_array_feature_extractor
  doc: The features at these indices of the last axis. A vector counts as one sample.
  inputs: [x, indices]
  body: |
    samples = if rank(x) == 1 then unsqueeze(x, axes=[0]) else x
    gather(samples, reshape(indices, shape=[size(indices)]), axis=-1)
