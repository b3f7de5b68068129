# Attention, and the ops that prepare its operands.

- op: split_heads
  doc: "`x[batch, sequence, heads * features]` as `[batch, heads, sequence, features]`. Four axes are left alone."
  inputs: [x]
  attributes:
    heads: { type: size, default: 0, doc: "The number of heads, where `x` has three axes." }
  require:
    - that: rank(x) == 4 or rank(x) == 3 and heads > 0 and shape(x)[2] % heads == 0
      otherwise: it needs four axes, or three and a number of heads that divides the last
  body: |
    if rank(x) == 4 then x
    else transpose(reshape(x, shape=shape(x)[:2] + [heads, shape(x)[2] / heads]), perm=[0, 2, 1, 3])

- op: attention
  doc: >-
    Scaled dot-product attention, and then its scores. `k` and `v` are `[batch, heads, sequence, features]`, and
    their heads may each serve several of `q`'s. The mask is added to the scores, or is false where a key is hidden.
    `lengths[batch]` counts the keys that are not padding, and the queries are the last of those. A query that
    sees no key gives zeros.
  inputs: [q, k, v, mask?, lengths?]
  attributes:
    q_num_heads: { type: size, default: 0, doc: "The number of heads, where `q` and the result have three axes." }
    scale: { type: float, default: "1 / sqrt(shape(k)[-1])", doc: The scale of the dot products. }
    softcap: { type: float, default: 0.0, doc: "The bound that a `tanh` puts on the scores, or 0 for none." }
    past_length: { type: size, default: 0, doc: "How many keys come before the first query, unless `lengths` says." }
    is_causal: { type: bool, default: false, doc: Whether keys after a query are hidden from it. }
    left_window_size: { type: int, default: -1, doc: "How far back a query sees, or -1 for all the way." }
    right_window_size: { type: int, default: -1, doc: "How far ahead a query sees, or -1 for all the way." }
    qk_matmul_output_mode:
      type: size
      default: 0
      doc: "Which scores the second result is: 0 scaled, 1 capped, 2 masked, or 3 after the softmax."
  require:
    - { that: rank(k) == 4 and rank(v) == 4, otherwise: "the keys and values need four axes; see `split_heads`" }
    - that: shape(k)[1] > 0 and shape(split_heads(q, heads=q_num_heads))[1] % shape(k)[1] == 0
      otherwise: the keys' heads must divide the queries'
    - { that: qk_matmul_output_mode <= 3, otherwise: "`qk_matmul_output_mode` must be from 0 to 3" }
  outputs: 2
  # The queries that share a head are stacked as rows, so no key or value is repeated.
  body: |
    queries = split_heads(q, heads=q_num_heads)
    s = shape(queries)
    keys = shape(k)[2]
    # Each key head is broadcast over its group, so that the queries keep an axis that can be split.
    stacked = [s[0], shape(k)[1], s[1] / shape(k)[1], s[2]]
    columns = transpose(unsqueeze(k, axes=[2]), perm=[0, 1, 2, 4, 3])
    products = matmul(reshape(mul(queries, scale), shape=stacked + [s[3]]), columns)
    scaled = reshape(products, shape=s[:3] + [keys])
    capped = if softcap > 0 then mul(tanh(div(scaled, softcap)), softcap) else scaled

    is_flags = given(mask) and dtype(mask) == bool
    full = if given(mask) and rank(mask) > 0 and shape(mask)[-1] < keys
      then pad(mask, pads=[0 for _ in range(2 * rank(mask) - 1)] + [keys - shape(mask)[-1]],
        value=if is_flags then false else -inf)
      else mask
    biased = if is_flags then where(full, capped, -inf)
      else if given(mask) then add(capped, cast(full, to=dtype(q)))
      else capped

    length = if given(lengths) then reshape(lengths, shape=[-1, 1, 1, 1]) else lengths
    first = if given(lengths) then sub(length, s[2]) else past_length
    key = iota(scaled, axis=3)
    ahead = sub(key, add(iota(scaled, axis=2), first))
    reach = if is_causal then 0 else right_window_size
    before = if reach < 0 then biased else where(greater(ahead, reach), -inf, biased)
    near = if left_window_size < 0 then before else where(less(ahead, -left_window_size), -inf, before)
    masked = if given(lengths) then where(less(key, length), near, -inf) else near

    can_be_blind = given(mask) or given(lengths) or left_window_size >= 0
    weights = if can_be_blind then masked_softmax(masked) else softmax(masked)
    typed = if dtype(v) == dtype(q) then v else cast(v, to=dtype(q))
    y = reshape(matmul(reshape(weights, shape=stacked + [keys]), unsqueeze(typed, axes=[2])), shape=s[:3] + [shape(v)[3]])
    mode = qk_matmul_output_mode
    scores = if mode == 0 then scaled else if mode == 1 then capped else if mode == 2 then masked else weights
    if result == 1 then scores
    else if rank(q) == 4 then y
    else reshape(transpose(y, perm=[0, 2, 1, 3]), shape=[s[0], s[2], s[1] * shape(v)[3]])

- op: masked_softmax
  doc: A `softmax` along the last axis that gives zeros, not NaN, where every element is `-inf`.
  inputs: [x]
  body: |
    greatest = reduce(x, by="max", axes=[-1])
    is_blind = equal(greatest, -inf)
    powers = exp(sub(x, where(is_blind, 0, greatest)))
    div(powers, where(is_blind, 1, reduce(powers, by="sum", axes=[-1])))

- op: tensor_scatter
  doc: A cache with an update written along an axis, from `starts[i]` for each sample `i`, or else from 0.
  inputs: [cache, update, starts?]
  attributes:
    axis: { type: axis, default: -2, doc: The axis of the sequence. }
    mode: { type: text, one_of: [linear, circular], default: linear, doc: Whether positions wrap round. }
  body: |
    step = iota(update, axis=axis)
    at = if given(starts) then add(step, reshape(starts, shape=shape(iota(update, axis=0)))) else step
    wrapped = if mode == "circular" then mod(at, shape(cache)[axis]) else at
    scatter_elements(cache, expand(wrapped, shape=shape(update)), update, axis=axis)
  onnx: { name: TensorScatter }

- op: rotary_embedding
  doc: >-
    Pairs of each head's features, rotated by an angle that depends on the position. `x` is
    `[batch, heads, sequence, features]`, or `[batch, sequence, heads * features]`. The cosines and sines are
    `[batch, sequence, pairs]`, or tables of `[positions, pairs]` that `positions[batch, sequence]` indexes.
  inputs: [x, cos, sin, positions?]
  attributes:
    interleaved: { type: bool, default: false, doc: "Whether a pair is two neighbours, not one from each half." }
    num_heads: { type: size, default: 0, doc: "The number of heads, where `x` has three axes." }
    rotary_embedding_dim: { type: size, default: 0, doc: "How many features are rotated, or 0 for all." }
  require:
    - that: rank(x) == 4 or rank(x) == 3 and num_heads > 0
      otherwise: it needs four axes, or three and `num_heads`
  body: |
    heads = if rank(x) == 4 then x else reshape(x, shape=shape(x)[:2] + [num_heads, -1])
    features = shape(heads)[3]
    n = if rotary_embedding_dim == 0 then features else rotary_embedding_dim
    head_axis = [if rank(x) == 4 then 1 else 2]
    c = unsqueeze(if given(positions) then gather(cos, positions) else cos, axes=head_axis)
    s = unsqueeze(if given(positions) then gather(sin, positions) else sin, axes=head_axis)
    steps = [if interleaved then 2 else 1]
    a = slice(heads, starts=[0], ends=[if interleaved then n else n / 2], axes=[3], steps=steps)
    b = slice(heads, starts=[if interleaved then 1 else n / 2], ends=[n], axes=[3], steps=steps)
    real = sub(mul(a, c), mul(b, s))
    imaginary = add(mul(a, s), mul(b, c))
    rotated = if interleaved
      then reshape(concat(unsqueeze(real, axes=[4]), unsqueeze(imaginary, axes=[4]), axis=4), shape=shape(a)[:3] + [n])
      else concat(real, imaginary, axis=3)
    y = if n == features then rotated else concat(rotated, slice(heads, starts=[n], ends=[features], axes=[3]), axis=3)
    if rank(x) == 4 then y else reshape(y, shape=shape(x))
  onnx: { name: RotaryEmbedding }
