doc: >
  Integer kernels for quantized models. Products read 8-bit operands, and a dequantization moves past the ops that
  only move elements, until it meets a product, a quantization, or an op that it can fuse with.
engine: rewrite

.per_tensor: &per_tensor rank(s) == 0 and rank(z) == 0 and dtype(x) in [u8, i8] and dtype(z) == dtype(x) and dtype(s) == f32
.ordinary_scale: &ordinary_scale is_constant(s) and 1e-30 < value(s) and value(s) < 1e30
.x_is_bytes: &x_is_bytes dtype(x) in [u8, i8] and dtype(xz) == dtype(x) and rank(xz) == 0
.w_is_bytes: &w_is_bytes dtype(w) in [u8, i8] and dtype(wz) == dtype(w) and rank(wz) <= 1 and is_constant(wz)
.f32_scales: &f32_scales rank(xs) == 0 and rank(ws) <= 1 and dtype(xs) == f32 and dtype(ws) == f32

rules:
  # These give the other rules one form to match.

  - name: dequantize-from-zero
    doc: A zero point that is left out is 0.
    match: dequantize_linear(x, s, axis=a)
    when: dtype(x) in [u8, i8] and dtype(s) == f32
    to: dequantize_linear(x, s, tensor(0, dtype(x)), axis=a)

  - name: quantize-to-zero
    doc: The same, for a quantization.
    match: quantize_linear(x, s, axis=a, output_dtype=t)
    when: dtype(x) == f32 and dtype(s) == f32 and t in [u8, i8]
    to: quantize_linear(x, s, tensor(0, t), axis=a)

  - name: dequantize-by-scalars
    doc: A vector of one scale or zero point is a scalar.
    match: dequantize_linear(x, s, z, axis=a)
    when: &one_each
      - rank(s) <= 1 and rank(z) <= 1 and size(s) == 1 and size(z) == 1 and rank(s) + rank(z) > 0
      - dtype(s) == f32 and dtype(z) in [u8, i8]
    to: dequantize_linear(x, reshape(s, shape=[]), reshape(z, shape=[]))

  - name: quantize-by-scalars
    doc: The same, for a quantization.
    match: quantize_linear(x, s, z, axis=a)
    when: *one_each
    to: quantize_linear(x, reshape(s, shape=[]), reshape(z, shape=[]))

  - name: recenter-by-scalar
    doc: The same, for the operand of an integer product.
    match: recenter(x, z, axis=a)
    when: shape(z) == [1] and dtype(x) in [u8, i8] and dtype(z) == dtype(x)
    to: recenter(x, reshape(z, shape=[]), axis=a)

  - name: dequantized-gemm
    doc: A gemm is a matmul of its operands' transposes, and then a scale and a shift.
    match: >-
      gemm(dequantize_linear(x, s, z, axis=a), w, c..., alpha=alpha, beta=beta, trans_a=turns_x, trans_b=turns_w)
    when: [*per_tensor, rank(x) == 2 and rank(w) == 2 and dtype(w) == f32]
    to: |
      rows = dequantize_linear(if turns_x then transpose(x) else x, s, z)
      plain = matmul(rows, if turns_w then transpose(w) else w)
      y = if alpha == 1 then plain else mul(plain, alpha)
      if len(c) == 0 or beta == 0 then y else if beta == 1 then add(y, c...) else add(y, mul(c..., beta))
    rounding: true
    always: true

  # Products. An i32 holds any sum of 2^15 products.
  #
  # Where the product of the two scales overflows, so does every term that isn't 0. It is held to the finite
  # numbers, so that a sum of 0 still gives 0. Where it underflows, every term is subnormal already.

  - name: dequantized-conv
    doc: The scales are factors of every term of a channel's sums, so they can be applied last.
    match: >-
      conv(dequantize_linear(x, xs, xz, axis=a), dequantize_linear(w, ws, wz, axis=b), bias...,
      strides=s, dilations=d, pads=p, group=g)
    when:
      - *x_is_bytes
      - *w_is_bytes
      - *f32_scales
      - is_constant(xz) and rank(x) >= 3 and rank(w) == rank(x) and product(shape(w)[1:]) <= 32768
      - size(ws) * size(wz) == 1 or b % rank(w) == 0
    to: |
      sums = conv(x, w, strides=s, dilations=d, pads=p, group=g, zero_points=values(xz) + values(wz))
      is_safe = is_constant(xs) and abs(value(xs)) <= 1
      scale = if is_safe then mul(xs, ws) else clip(mul(xs, ws), -3.4028234e38, 3.4028234e38)
      y = dequantize_linear(sums, scale)
      if len(bias) == 0 then y else add(y, spread(bias..., y))
    rounding: true
    always: true

  - name: dequantized-conv-transpose
    doc: The same, for a transposed conv.
    match: >-
      conv_transpose(dequantize_linear(x, xs, xz, axis=a), dequantize_linear(w, ws, wz, axis=b), bias...,
      strides=s, dilations=d, pads=p, group=g)
    when:
      - *x_is_bytes
      - *w_is_bytes
      - *f32_scales
      - is_constant(xz) and rank(x) >= 3 and rank(w) == rank(x) and shape(w)[0] * product(shape(w)[2:]) <= 32768 * g
      - size(ws) * size(wz) == 1 or b % rank(w) == 1 and g == 1
    to: |
      sums = conv_transpose(x, w, strides=s, dilations=d, pads=p, group=g, zero_points=values(xz) + values(wz))
      is_safe = is_constant(xs) and abs(value(xs)) <= 1
      scale = if is_safe then mul(xs, ws) else clip(mul(xs, ws), -3.4028234e38, 3.4028234e38)
      y = dequantize_linear(sums, scale)
      if len(bias) == 0 then y else add(y, spread(bias..., y))
    rounding: true
    always: true

  - name: dequantized-matmul
    doc: The same, for a matmul, whose second operand may have a scale for each column.
    match: matmul(dequantize_linear(x, xs, xz, axis=a), dequantize_linear(w, ws, wz, axis=b))
    when:
      - *x_is_bytes
      - *w_is_bytes
      - *f32_scales
      - is_constant(xz) and rank(w) >= 2 and shape(x)[-1] <= 32768
      - size(ws) * size(wz) == 1 or b % rank(w) == rank(w) - 1
    to: |
      is_safe = is_constant(xs) and abs(value(xs)) <= 1
      scale = if is_safe then mul(xs, ws) else clip(mul(xs, ws), -3.4028234e38, 3.4028234e38)
      dequantize_linear(matmul(x, w, zero_points=values(xz) + values(wz)), scale, axis=-1)
    rounding: true
    always: true

  - name: dequantized-average-pool
    doc: A window's total is a depthwise conv with ones. Pooling a plane of ones tells what each total is divided by.
    match: >-
      average_pool(dequantize_linear(x, s, z, axis=a),
      kernel_shape=k, strides=t, dilations=d, pads=p, ceil_mode=c, count_include_pad=counted)
    when: [*per_tensor, is_constant(z) and rank(x) >= 3 and product(k) <= 32768]
    to: |
      plane = expand(tensor(1, f32), shape=[1, 1] + shape(x)[2:])
      share = average_pool(plane, kernel_shape=k, strides=t, dilations=d, pads=p, ceil_mode=c, count_include_pad=counted)
      reach = [(shape(share)[i + 2] - 1) * t[i] + (k[i] - 1) * d[i] + 1 for i in range(len(k))]
      border = p[:len(k)] + [max(0, reach[i] - p[i] - shape(x)[i + 2]) for i in range(len(k))]
      inside = conv(plane, expand(tensor(1, f32), shape=[1, 1] + k), strides=t, dilations=d, pads=border)
      sums = conv(x, expand(tensor(1, u8), shape=[shape(x)[1], 1] + k),
        strides=t, dilations=d, pads=border, group=shape(x)[1], zero_points=[value(z), 0])
      mul(cast(sums, to=f32), if sum(border) == 0 then div(s, product(k)) else mul(div(share, max(inside, 1)), s))
    rounding: true
    always: true

  - name: integer-conv
    doc: A conv subtracts constant zero points by itself, and needs no wide copy of either operand.
    match: conv(recenter(x, xz, axis=a), recenter(w, wz, axis=0), bias..., strides=s, dilations=d, pads=p, group=g)
    when: [*x_is_bytes, *w_is_bytes, is_constant(xz) and rank(x) >= 3 and rank(w) == rank(x)]
    to: conv(x, w, bias..., strides=s, dilations=d, pads=p, group=g, zero_points=values(xz) + values(wz))
    always: true

  - name: integer-matmul
    doc: The same, for a matmul.
    match: matmul(recenter(x, xz, axis=a), recenter(w, wz, axis=-1))
    when: [*x_is_bytes, *w_is_bytes, is_constant(xz), size(wz) == 1 or rank(w) >= 2]
    to: matmul(x, w, zero_points=values(xz) + values(wz))
    always: true

  - name: integer-conv-at-any-zero
    doc: >
      A zero point that only the run knows takes a multiple of each filter's total from the result, once the border
      holds that zero point too.
    match: conv(recenter(x, xz, axis=a), recenter(w, wz, axis=0), bias..., strides=s, dilations=d, pads=p, group=g)
    when: [*x_is_bytes, *w_is_bytes, not is_constant(xz) and rank(x) >= 3 and rank(w) == rank(x)]
    to: |
      zeros = [0] + values(wz)
      window = [(shape(w)[i + 2] - 1) * d[i] + 1 for i in range(len(d))]
      totals = conv(expand(tensor(1, u8), shape=[1, shape(x)[1]] + window), w, dilations=d, group=g, zero_points=zeros)
      border = [0, 0] + p[:len(d)] + [0, 0] + p[len(d):]
      is_inside = pad(expand(tensor(true, bool), shape=[1, 1] + shape(x)[2:]), pads=border)
      padded = if sum(p) == 0 then x else where(is_inside, pad(x, pads=border), xz)
      sub(conv(padded, w, bias..., strides=s, dilations=d, group=g, zero_points=zeros), mul(totals, cast(xz, to=i32)))
    always: true

  - name: integer-matmul-at-any-zero
    doc: The same, for a matmul.
    match: matmul(recenter(x, xz, axis=a), recenter(w, wz, axis=-1))
    when: [*x_is_bytes, *w_is_bytes, not is_constant(xz) and rank(x) >= 1 and rank(w) == 2]
    to: |
      zeros = [0] + values(wz)
      totals = matmul(expand(tensor(1, u8), shape=shape(x)[-1:]), w, zero_points=zeros)
      sub(matmul(x, w, zero_points=zeros), mul(totals, cast(xz, to=i32)))
    always: true

  # Ops that only move or pick elements.

  - name: requantize-to-same
    doc: Each integer is the nearest to what it stands for.
    match: quantize_linear(dequantize_linear(x, s, z, axis=a), s, z, axis=b)
    when: [*per_tensor, *ordinary_scale]
    to: x

  - name: dequantize-after-reshape
    doc: One scale serves every element, wherever it lies.
    match: reshape(dequantize_linear(x, s, z, axis=a), shape=to)
    when: *per_tensor
    to: dequantize_linear(reshape(x, shape=to), s, z)
    always: true

  - name: dequantize-after-transpose
    doc: The same, and the axis of a vector of scales moves with the others.
    match: transpose(dequantize_linear(x, s, z, axis=a), perm=p)
    when: dtype(x) in [u8, i8] and dtype(z) == dtype(x) and dtype(s) == f32 and rank(s) <= 1 and rank(z) <= 1 and rank(x) >= 1
    to: dequantize_linear(transpose(x, perm=p), s, z, axis=position(p, a % rank(x)))
    always: true

  - name: dequantize-after-slice
    doc: The same, for a slice.
    match: slice(dequantize_linear(x, s, z, axis=a), starts=starts, ends=ends, axes=axes, steps=steps)
    when: *per_tensor
    to: dequantize_linear(slice(x, starts=starts, ends=ends, axes=axes, steps=steps), s, z)
    always: true

  - name: dequantize-after-gather
    doc: The same, for a gather, so that a table of embeddings stays at one byte.
    match: gather(dequantize_linear(x, s, z, axis=a), indices, axis=b)
    when: [*per_tensor, rank(x) >= 1]
    to: dequantize_linear(gather(x, indices, axis=b), s, z)
    always: true

  - name: dequantize-after-resize
    doc: The same, for a resize that takes the nearest element.
    match: >-
      resize(dequantize_linear(x, s, z, axis=a),
      sizes=sizes, scales=scales, coordinate_transformation_mode=coordinates, nearest_mode=nearest)
    when: [*per_tensor, *ordinary_scale]
    to: |
      y = resize(x, sizes=sizes, scales=scales, coordinate_transformation_mode=coordinates, nearest_mode=nearest)
      dequantize_linear(y, s, z)
    always: true

  - name: dequantize-after-pad
    doc: The zero point stands for a border of zeros.
    match: pad(dequantize_linear(x, s, z, axis=a), pads=p, mode=m)
    when: [*per_tensor, *ordinary_scale, is_constant(z)]
    to: dequantize_linear(pad(x, pads=p, mode=m, value=value(z)), s, z)
    always: true

  - name: dequantize-after-max-pool
    doc: A positive scale keeps the order of the elements, and each window holds at least one.
    match: max_pool(dequantize_linear(x, s, z, axis=a), kernel_shape=k, strides=t, pads=p, ceil_mode=c)
    when: [*per_tensor, *ordinary_scale, "rank(x) >= 3 and size(x) > 0 and all([p[i] < k[i % len(k)] for i in range(len(p))])"]
    to: dequantize_linear(max_pool(x, kernel_shape=k, strides=t, pads=p, ceil_mode=c), s, z)
    always: true

  - name: quantize-before-concat
    doc: Each part can be quantized on its own, straight into its place.
    match: quantize_linear(concat(parts..., axis=b), s, z, axis=a)
    when: rank(s) == 0 and rank(z) == 0 and dtype(s) == f32 and dtype(z) in [u8, i8]
    to: |
      each = [quantize_linear(part, s, z) for part in parts]
      concat(each..., axis=b)
    always: true

  - name: gather-as-lookup
    doc: A lookup can be fused, and needs no check of its index.
    match: gather(table, x)
    when: shape(table) == [256] and dtype(table) == i8 and is_constant(table) and dtype(x) == i8
    to: lookup(x, table=values(table)[128:] + values(table)[:128], first=-128)
    always: true
