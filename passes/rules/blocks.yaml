doc: >
  Products, convs and gathers that read a weight of 4 or 8 bits as it lies, so that it is never dequantized whole. A matmul
  first becomes a `block_matmul` of 8-bit codes, and then one of 4-bit codes if its own are unpacked from those.
engine: rewrite

.codes: &codes dtype(w) in [u8, i8] and rank(w) == 2 and size(w) > 0 and all([dtype(it) in [dtype(w), dtype(s)] for it in z])
.floats: &floats dtype(x) in [f16, bf16, f32] and dtype(s) == dtype(x) and rank(x) >= 1
# Only the test of `n` rules anything out. The others lead `tuck check` to well-typed cases.
.packed: &packed >-
  dtype(w) in [u8, i8] and rank(w) == 2 and n == shape(x)[-1] and rank(x) >= 1 and dtype(x) in [f16, bf16, f32]
  and dtype(s) in [f16, bf16, f32] and shape(s) == [shape(w)[0], int((n + b - 1) / b)]
.cast_codes: &cast_codes dtype(w) in [u8, i8] and is_static(w) and t in [f16, bf16, f32]
# There is one scale, or they run along one axis of the codes.
.along_one_axis: &along_one_axis >-
  is_static(s) and rank(w) >= 1 and size(s) == max(shape(s) + [1]) and broadcast(shape(w), shape(s)) == shape(w)
.zeros_like_scales: &zeros_like_scales is_static(z) and rank(z) <= rank(w) and (size(z) == 1 or shape(z) == shape(s))
# The last axis of the codes is a block, and the reshape merges it with the one before.
.merges_blocks: &merges_blocks >-
  is_static(s) and rank(w) == 3 and size(w) > 0 and shape(s) == shape(w)[:2] + [1]
  and merged == [shape(w)[0], shape(w)[1] * shape(w)[2]]
.filter_codes: &filter_codes >-
  dtype(w) in [u8, i8] and dtype(x) in [f16, bf16, f32] and dtype(s) == dtype(x) and rank(s) <= 1 and rank(w) >= 3
  and all([dtype(it) == dtype(w) and is_constant(it) and rank(it) <= 1 and size(it) > 0 for it in z])
# A conv that reads codes can't be part of a chain. That loses little if its weight is larger than its image, or than the
# 64 KiB of floats that are dequantized at load time.
.large_filter: &large_filter is_static(w) and not is_static(x) and (size(w) > 16384 or size(w) > bound(size(x)))

rules:
  # Some exporters write a dequantization out, as a cast and a product.

  - name: scaled-codes
    doc: Codes times their scales are a dequantization.
    match:
      - mul(cast(w, to=t), s)
      - mul(s, cast(w, to=t))
    when: [*cast_codes, *along_one_axis]
    to: |
      along = if size(s) == 1 then 0 else rank(w) - rank(s) + position(shape(s), size(s))
      dequantize_linear(w, reshape(s, shape=[-1]), axis=along)

  - name: shifted-and-scaled-codes
    doc: The same, with zero points that are codes too.
    match:
      - mul(sub(cast(w, to=t), cast(z, to=t)), s)
      - mul(s, sub(cast(w, to=t), cast(z, to=t)))
    when: [*cast_codes, *along_one_axis, *zeros_like_scales, dtype(z) == dtype(w)]
    to: |
      along = if size(s) == 1 then 0 else rank(w) - rank(s) + position(shape(s), size(s))
      dequantize_linear(w, reshape(s, shape=[-1]), reshape(z, shape=[-1]), axis=along)

  - name: offset-and-scaled-codes
    doc: The same, with zero points that are floats. Those that are known to be codes become codes, as a conv needs.
    match:
      - mul(sub(cast(w, to=t), z), s)
      - mul(s, sub(cast(w, to=t), z))
    when: [*cast_codes, *along_one_axis, *zeros_like_scales]
    to: |
      along = if size(s) == 1 then 0 else rank(w) - rank(s) + position(shape(s), size(s))
      least = if dtype(w) == u8 then 0 else -128
      are_codes = is_constant(z) and all([least <= it and it < least + 256 and it == int(it) for it in values(z)])
      zeros = if are_codes then tensor([int(it) for it in values(z)], dtype(w)) else reshape(z, shape=[-1])
      dequantize_linear(w, reshape(s, shape=[-1]), zeros, axis=along)
    rounding: true

  - name: scaled-blocks
    doc: Blocks that have an axis of their own until they are scaled.
    match:
      - reshape(mul(cast(w, to=t), s), shape=merged)
      - reshape(mul(s, cast(w, to=t)), shape=merged)
    when: [*cast_codes, *merges_blocks]
    to: dequantize_linear(reshape(w, shape=merged), reshape(s, shape=shape(s)[:2]), axis=1, block_size=shape(w)[2])

  - name: shifted-and-scaled-blocks
    doc: The same, with zero points.
    match:
      - reshape(mul(sub(cast(w, to=t), z), s), shape=merged)
      - reshape(mul(s, sub(cast(w, to=t), z)), shape=merged)
    when: [*cast_codes, *merges_blocks, *zeros_like_scales]
    to: |
      zeros = reshape(expand(z, shape=shape(s)), shape=shape(s)[:2])
      dequantize_linear(reshape(w, shape=merged), reshape(s, shape=shape(s)[:2]), zeros, axis=1, block_size=shape(w)[2])
    rounding: true

  - name: transpose-before-widening
    doc: Codes can be reordered before they are cast.
    match: transpose(cast(w, to=t), perm=p)
    when: *cast_codes
    to: cast(transpose(w, perm=p), to=t)

  - name: reshape-before-dequantize
    doc: Each row keeps its scale, whatever shape it gets.
    match: reshape(dequantize_linear(w, s, z..., axis=a), shape=new)
    when: is_static(w) and dtype(w) in [u8, i8] and rank(w) >= 1 and a % rank(w) == 0 and new[:1] == shape(w)[:1]
    to: dequantize_linear(reshape(w, shape=new), s, z..., axis=0)

  - name: matmul-of-cast
    doc: Codes that are scaled only after their product have a scale of 1.
    match: matmul(x, cast(w, to=t))
    when: *cast_codes
    to: matmul(x, dequantize_linear(w, tensor(1, t)))

  - name: conv-of-codes
    doc: A conv decodes each filter as it reads it.
    match: conv(x, dequantize_linear(w, s, z..., axis=a), bias..., strides=k, dilations=d, pads=p, group=g)
    when:
      - *filter_codes
      - *large_filter
      - size(s) == 1 and all([size(it) == 1 for it in z]) or a % rank(w) == 0
    to: |
      filters = shape(w)[0]
      zeros = if len(z) == 0 then [0] else values(z...)
      shift = if len(bias) == 0 then expand(tensor(0, f32), shape=[filters]) else reshape(bias..., shape=[filters])
      scales = expand(s, shape=[filters])
      y = conv(x, w, shift, scales, strides=k, dilations=d, pads=p, group=g, zero_points=[0] + zeros)
      if dtype(x) == f32 then y else cast(y, to=dtype(x))
    rounding: true
    fallback: true

  - name: conv-transpose-of-codes
    doc: The same, for a transposed conv. Its groups all have the same scales.
    match: conv_transpose(x, dequantize_linear(w, s, z..., axis=a), bias..., strides=k, dilations=d, pads=p, group=g)
    when:
      - *filter_codes
      - *large_filter
      - size(s) == 1 and all([size(it) == 1 for it in z]) or a % rank(w) == 1
    to: |
      filters = shape(w)[1] * g
      in_group = if len(z) == 0 then [0] else values(z...)
      zeros = [in_group[i % len(in_group)] for i in range(filters)]
      shift = if len(bias) == 0 then expand(tensor(0, f32), shape=[filters]) else reshape(bias..., shape=[filters])
      scales = reshape(expand(s, shape=[g, shape(w)[1]]), shape=[filters])
      y = conv_transpose(x, w, shift, scales, strides=k, dilations=d, pads=p, group=g, zero_points=[0] + zeros)
      if dtype(x) == f32 then y else cast(y, to=dtype(x))
    rounding: true
    fallback: true

  - name: blocks-after-transpose
    doc: The scales and zero points of blocks move with their codes.
    match: transpose(dequantize_linear(w, s, z..., axis=a, block_size=b), perm=[1, 0])
    when: [*codes, b > 0 and rank(s) == 2, "all([rank(it) == 2 for it in z])"]
    to: |
      zeros = [transpose(it) for it in z]
      dequantize_linear(transpose(w), transpose(s), zeros..., axis=1 - a % 2, block_size=b)

  - name: gemm-of-codes
    doc: A gemm is a matmul, which the rules below can match.
    match: |
      weights = dequantize_linear(w, s, z..., axis=a, block_size=b)
      gemm(x, weights, c..., trans_b=turns)
    when: [*codes, *floats, is_static(w)]
    to: |
      y = matmul(x, if turns then transpose(weights) else weights)
      if len(c) == 0 then y else add(y, c...)
    rounding: true
    always: true

  - name: matmul-of-blocks
    doc: Each block is a part of one column's sum.
    match: matmul(x, dequantize_linear(w, s, z..., axis=a, block_size=b))
    when:
      - *codes
      - *floats
      - b > 0 and a % 2 == 0 and (b % 16 == 0 or b >= shape(w)[0])
      - shape(s) == [int((shape(w)[0] + b - 1) / b), shape(w)[1]] and all([shape(it) == shape(s) for it in z])
    to: |
      zeros = [if is_float(it) then transpose(it) else transpose_codes(it) for it in z]
      block_matmul(x, transpose_codes(w), transpose(s), zeros..., bits=8, block_size=b)
    rounding: true
    always: true

  - name: matmul-of-columns
    doc: A column that has one scale is one block. If `x` is quantized too, a product of integers is better.
    match: matmul(x, dequantize_linear(w, s, z..., axis=a))
    when:
      - *codes
      - *floats
      - is_static(w) and not is_static(x)
      - size(s) == 1 and all([size(it) == 1 for it in z]) or a % 2 == 1
    to: |
      each = [shape(w)[1], 1]
      zeros = [expand(reshape(cast(it, to=f32), shape=[-1, 1]), shape=each) for it in z]
      scales = expand(reshape(s, shape=[-1, 1]), shape=each)
      block_matmul(x, transpose_codes(w), scales, zeros..., bits=8, block_size=shape(w)[0])
    rounding: true
    fallback: true

  - name: codes-transposed-back
    doc: A table of embeddings that is also the last layer's weight lies as that product wants it.
    match: transpose_codes(transpose(w, perm=[1, 0]))
    to: w

  - name: transpose-before-unpack
    doc: Codes can be reordered while they are packed.
    match: transpose_codes(unpack_nibbles(w, count=n))
    to: |
      all = transpose_codes(w, bits=4)
      rows = if n % 2 == 0 then all else slice(all, starts=[0], ends=[n])
      unpack_nibbles(rows, count=shape(w)[0])

  - name: matmul-of-nibbles
    doc: The product unpacks 4-bit codes by itself.
    match: block_matmul(x, unpack_nibbles(w, count=n), s, z..., bits=8, block_size=b, zero_point=p)
    when: *packed
    to: |
      zeros = [if is_float(it) then it else cast(it, to=f16) for it in z]
      block_matmul(x, w, s, zeros..., bits=4, block_size=b, zero_point=p)
    always: true

  - name: matmul-of-nibbles-and-zeros
    doc: The same, and zero points too.
    match: block_matmul(x, unpack_nibbles(w, count=n), s, unpack_nibbles(z, count=m), bits=8, block_size=b)
    when:
      - *packed
      - dtype(z) == dtype(w) and shape(z) == [shape(w)[0], int((m + 1) / 2)]
    to: block_matmul(x, w, s, z, bits=4, block_size=b)
    always: true

  - name: gather-before-dequantize
    doc: Only the rows that are picked need be dequantized, whichever of them share a scale.
    match: gather(dequantize_linear(w, s, z..., axis=a, block_size=b), indices, axis=g)
    when:
      - dtype(w) in [u8, i8] and dtype(s) in [f16, bf16, f32] and (size(s) > 1 or dtype(s) != f32)
      - bound(size(indices)) < shape(w)[g]
    to: |
      along = a % rank(w)
      codes = cast(gather(w, indices, axis=g), to=f32)
      zeros = [spread_gathered(it, indices, table=shape(w), gather_axis=g, axis=along, block_size=b) for it in z]
      steps = if len(z) == 0 then codes else sub(codes, zeros...)
      y = mul(steps, spread_gathered(s, indices, table=shape(w), gather_axis=g, axis=along, block_size=b))
      if dtype(s) == f32 then y else cast(y, to=dtype(s))
    always: true

  - name: gather-before-unpack
    doc: The same, for unpacking.
    match: gather(unpack_nibbles(w, count=n), indices, axis=g)
    when: g < rank(w) - 1 and bound(size(indices)) < shape(w)[g]
    to: unpack_nibbles(gather(w, indices, axis=g), count=n)
    always: true
