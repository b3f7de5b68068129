doc: >
  Brings a model that is quantized with float scales, as ONNX's are, to the fixed-point ops of i8, which need no floats
  and have kernels on small processors. They rely on `rules/quantization` to give them one form to match.
engine: rewrite

# `xs` and `xz` are the scale and the zero point of `x`, and likewise for `y` and `w`. `s` and `z` are the result's.

.x_is_i8: &x_is_i8 >-
  dtype(x) == i8 and dtype(xs) == f32 and dtype(xz) == i8 and rank(xs) == 0 and rank(xz) == 0
  and is_constant(xs) and is_constant(xz) and value(xs) > 1e-12 and value(xs) < 1e12
.y_is_i8: &y_is_i8 >-
  dtype(y) == i8 and dtype(ys) == f32 and dtype(yz) == i8 and rank(ys) == 0 and rank(yz) == 0
  and is_constant(ys) and is_constant(yz) and value(ys) > 1e-12 and value(ys) < 1e12
.to_i8: &to_i8 >-
  dtype(s) == f32 and dtype(z) == i8 and rank(s) == 0 and rank(z) == 0
  and is_constant(s) and is_constant(z) and value(s) > 1e-12 and value(s) < 1e12
.w_is_i8: &w_is_i8 >-
  dtype(w) == i8 and dtype(ws) == f32 and dtype(wz) == i8 and rank(ws) <= 1 and rank(wz) <= 1
  and is_constant(wz) and min(values(wz)) == max(values(wz))
# A step of a layer's sums is smaller than one of its result, as any calibration makes it.
.sums_are_finer: &sums_are_finer >-
  is_constant(ws) and all([1e-9 < k * value(xs) / value(s) and k * value(xs) / value(s) < 1 for k in values(ws)])
# Its bias can be counted in those steps.
.bias_fits: &bias_fits is_constant(bias) and all([abs(b) < 1e9 * value(xs) * min(values(ws)) for b in values(bias)])

rules:
  # A u8 is an i8 with its top bit flipped. The flips between two ops cancel.

  - name: quantize-to-signed
    doc: Both the integers and their zero point are 128 less.
    match: quantize_linear(x, s, z, axis=a)
    when:
      - dtype(x) == f32 and dtype(s) == f32 and dtype(z) == u8 and rank(s) == 0 and rank(z) == 0
      - is_constant(s) and is_constant(z) and value(s) > 1e-12 and value(s) < 1e12
    to: flip_sign(quantize_linear(x, s, tensor(value(z) - 128, i8)))
    rounding: true
    always: true

  - name: dequantize-from-signed
    doc: The same, for a dequantization.
    match: dequantize_linear(x, s, z, axis=a)
    when: dtype(x) == u8 and dtype(s) == f32 and dtype(z) == u8 and rank(z) <= 1 and is_constant(z)
    to: |
      zeros = [zero - 128 for zero in values(z)]
      dequantize_linear(flip_sign(x), s, tensor(if rank(z) == 0 then zeros[0] else zeros, i8), axis=a)
    always: true

  - name: two-flips
    doc: A flip undoes itself.
    match: flip_sign(flip_sign(x))
    when: dtype(x) in [u8, i8]
    to: x
    always: true

  - name: flip-after-reshape
    doc: A flip is elementwise, so it can move on to meet the next.
    match: reshape(flip_sign(x), shape=to)
    when: dtype(x) == i8
    to: flip_sign(reshape(x, shape=to))
    always: true

  - name: flip-after-transpose
    doc: The same, for a transpose.
    match: transpose(flip_sign(x), perm=p)
    when: dtype(x) == i8
    to: flip_sign(transpose(x, perm=p))
    always: true

  - name: flip-after-max-pool
    doc: A flip keeps the order of the integers.
    match: max_pool(flip_sign(x), kernel_shape=k, strides=t, dilations=d, pads=p, ceil_mode=c)
    when: dtype(x) == i8 and rank(x) >= 3
    to: flip_sign(max_pool(x, kernel_shape=k, strides=t, dilations=d, pads=p, ceil_mode=c))
    always: true

  # An activation between a layer and its quantization.

  - name: quantize-before-relu
    doc: A quantization keeps the order of its operands. Mostly it saturates at 0 anyway.
    match: quantize_linear(relu(x), s, z, axis=a)
    when: [*to_i8, dtype(x) == f32]
    to: if value(z) == -128 then quantize_linear(x, s, z) else max(quantize_linear(x, s, z), z)
    rounding: true
    always: true

  - name: quantize-before-clip
    doc: The same, for two bounds.
    match: quantize_linear(clip(x, low, high), s, z, axis=a)
    when:
      - *to_i8
      - dtype(x) == f32 and rank(low) == 0 and rank(high) == 0 and is_constant(low) and is_constant(high)
    to: |
      is_idle = value(low) / value(s) + value(z) < -127.75 and value(high) / value(s) + value(z) > 126.75
      steps = quantize_linear(x, s, z)
      if is_idle then steps else clip(steps, quantize_linear(low, s, z), quantize_linear(high, s, z))
    rounding: true
    always: true

  # Products. Those of QLinear ops are first written as the others are.

  - name: qlinear-conv-as-pair
    doc: Its bias is in steps of its sums.
    match: qlinear_conv(x, xs, xz, w, ws, wz, s, z, bias..., strides=t, dilations=d, pads=p, group=g)
    when:
      - dtype(x) in [u8, i8] and dtype(xz) == dtype(x) and dtype(xs) == f32 and rank(xs) == 0 and rank(xz) == 0
      - dtype(w) in [u8, i8] and dtype(wz) == dtype(w) and dtype(ws) == f32 and rank(ws) <= 1 and rank(wz) <= 1
      - dtype(z) in [u8, i8] and dtype(s) == f32 and rank(s) == 0 and rank(z) == 0
      - is_constant(xz) and is_constant(wz) and rank(x) >= 3 and rank(w) == rank(x) and product(shape(w)[1:]) <= 32768
      - &ordinary_scales >-
        is_constant(xs) and is_constant(s)
        and 1e-12 < min(abs(value(xs)), abs(value(s))) and max(abs(value(xs)), abs(value(s))) < 1e12
    assuming:
      - &sums_are_fine is_constant(ws) and all([abs(k * value(xs)) < 16 * abs(value(s)) for k in values(ws)])
      - all([is_constant(steps) and all([abs(b) < 1e9 for b in values(steps)]) for steps in bias])
    to: |
      offsets = [dequantize_linear(steps, mul(xs, ws), axis=0) for steps in bias]
      y = conv(dequantize_linear(x, xs, xz), dequantize_linear(w, ws, wz, axis=0), offsets...,
        strides=t, dilations=d, pads=p, group=g)
      quantize_linear(y, s, z)
    steps: 1
    always: true

  - name: qlinear-matmul-as-pair
    doc: The same, for a matmul.
    match: qlinear_matmul(x, xs, xz, w, ws, wz, s, z)
    when:
      - dtype(x) in [u8, i8] and dtype(xz) == dtype(x) and dtype(xs) == f32 and rank(xs) == 0 and rank(xz) == 0
      - dtype(w) in [u8, i8] and dtype(wz) == dtype(w) and dtype(ws) == f32 and rank(ws) <= 1 and rank(wz) <= 1
      - dtype(z) in [u8, i8] and dtype(s) == f32 and rank(s) == 0 and rank(z) == 0
      - is_constant(xz) and is_constant(wz) and rank(x) >= 1 and rank(w) >= 2 and shape(x)[-1] <= 32768
      - *ordinary_scales
    assuming: *sums_are_fine
    to: quantize_linear(matmul(dequantize_linear(x, xs, xz), dequantize_linear(w, ws, wz, axis=-1)), s, z)
    steps: 1
    always: true

  - name: fixed-conv
    doc: The three scales are one factor for each channel.
    match: >-
      quantize_linear(conv(dequantize_linear(x, xs, xz, axis=a), dequantize_linear(w, ws, wz, axis=b),
      strides=t, dilations=d, pads=p, group=g), s, z, axis=c)
    when: &filters
      - *x_is_i8
      - *w_is_i8
      - *to_i8
      - rank(x) >= 3 and rank(w) == rank(x) and product(shape(w)[1:]) <= 16384
      - size(ws) == 1 or b % rank(w) == 0
    assuming: *sums_are_finer
    to: |
      factor = reshape(expand(div(mul(xs, ws), s), shape=shape(w)[:1]), shape=[-1] + [1 for _ in t])
      fixed_conv(x, w, expand(tensor(0, i32), shape=shape(w)[:1]), fixed_multiplier(factor), fixed_shift(factor),
        strides=t, dilations=d, pads=p, group=g, x_zero=value(xz), w_zero=values(wz)[0], zero=value(z))
    steps: 1
    always: true

  - name: fixed-conv-with-bias
    doc: The same, and the bias is rounded to a step of the sums.
    match: >-
      quantize_linear(conv(dequantize_linear(x, xs, xz, axis=a), dequantize_linear(w, ws, wz, axis=b), bias,
      strides=t, dilations=d, pads=p, group=g), s, z, axis=c)
    when: *filters
    assuming: [*sums_are_finer, *bias_fits, dtype(bias) == f32 and rank(bias) == 1]
    to: |
      factor = reshape(expand(div(mul(xs, ws), s), shape=shape(w)[:1]), shape=[-1] + [1 for _ in t])
      fixed_conv(x, w, cast(round(div(bias, mul(xs, ws))), to=i32), fixed_multiplier(factor), fixed_shift(factor),
        strides=t, dilations=d, pads=p, group=g, x_zero=value(xz), w_zero=values(wz)[0], zero=value(z))
    steps: 1
    always: true

  - name: fixed-matmul
    doc: The same, for a matmul.
    match: >-
      quantize_linear(matmul(dequantize_linear(x, xs, xz, axis=a), dequantize_linear(w, ws, wz, axis=b)), s, z, axis=c)
    when:
      - *x_is_i8
      - *w_is_i8
      - *to_i8
      - &columns rank(x) >= 2 and rank(w) >= 2 and shape(x)[-1] <= 16384 and (size(ws) == 1 or b % rank(w) == rank(w) - 1)
    assuming: *sums_are_finer
    to: |
      factor = div(mul(xs, ws), s)
      fixed_matmul(x, w, expand(tensor(0, i32), shape=shape(w)[-1:]), fixed_multiplier(factor), fixed_shift(factor),
        x_zero=value(xz), w_zero=values(wz)[0], zero=value(z))
    steps: 1
    always: true

  - name: fixed-matmul-with-bias
    doc: The same, for a matmul and a bias, as a gemm is written out.
    match: >-
      quantize_linear(add(matmul(dequantize_linear(x, xs, xz, axis=a), dequantize_linear(w, ws, wz, axis=b)), bias),
      s, z, axis=c)
    when: [*x_is_i8, *w_is_i8, *to_i8, *columns, "dtype(bias) == f32 and is_static(bias) and shape(bias) == shape(w)[-1:]"]
    assuming: [*sums_are_finer, *bias_fits]
    to: |
      factor = div(mul(xs, ws), s)
      fixed_matmul(x, w, cast(round(div(bias, mul(xs, ws))), to=i32), fixed_multiplier(factor), fixed_shift(factor),
        x_zero=value(xz), w_zero=values(wz)[0], zero=value(z))
    steps: 1
    always: true

  # Other arithmetic. The bounds on the ratios of scales keep every i32 from overflowing.

  - name: fixed-add
    doc: The terms meet at a common scale, with 20 bits to spare.
    match: quantize_linear(add(dequantize_linear(x, xs, xz, axis=a), dequantize_linear(y, ys, yz, axis=b)), s, z, axis=c)
    when: &terms [*x_is_i8, *y_is_i8, *to_i8, "max(value(xs), value(ys)) < 256 * value(s)"]
    to: |
      common = 2 * max(value(xs), value(ys))
      first = fixed_point(value(xs) / common)
      second = fixed_point(value(ys) / common)
      last = fixed_point(common / 1048576 / value(s))
      fixed_add(x, y, a_zero=value(xz), b_zero=value(yz), a_multiplier=first[0], a_shift=first[1],
        b_multiplier=second[0], b_shift=second[1], multiplier=last[0], shift=last[1], zero=value(z))
    steps: 1
    always: true

  - name: fixed-sub
    doc: The same, for a difference.
    match: quantize_linear(sub(dequantize_linear(x, xs, xz, axis=a), dequantize_linear(y, ys, yz, axis=b)), s, z, axis=c)
    when: *terms
    to: |
      common = 2 * max(value(xs), value(ys))
      first = fixed_point(value(xs) / common)
      second = fixed_point(value(ys) / common)
      last = fixed_point(common / 1048576 / value(s))
      fixed_sub(x, y, a_zero=value(xz), b_zero=value(yz), a_multiplier=first[0], a_shift=first[1],
        b_multiplier=second[0], b_shift=second[1], multiplier=last[0], shift=last[1], zero=value(z))
    steps: 1
    always: true

  - name: fixed-mul
    doc: The three scales are one factor.
    match: quantize_linear(mul(dequantize_linear(x, xs, xz, axis=a), dequantize_linear(y, ys, yz, axis=b)), s, z, axis=c)
    when: [*x_is_i8, *y_is_i8, *to_i8, value(xs) * value(ys) < 256 * value(s)]
    to: |
      factor = fixed_point(value(xs) * value(ys) / value(s))
      fixed_mul(x, y, a_zero=value(xz), b_zero=value(yz), multiplier=factor[0], shift=factor[1], zero=value(z))
    steps: 1
    always: true

  - name: fixed-convert
    doc: The two scales are one factor.
    match: quantize_linear(dequantize_linear(x, xs, xz, axis=a), s, z, axis=c)
    when: [*x_is_i8, *to_i8, &near_scales value(xs) < 256 * value(s)]
    to: |
      factor = fixed_point(value(xs) / value(s))
      if value(xs) == value(s) and value(xz) == value(z) then x
      else fixed_convert(x, x_zero=value(xz), multiplier=factor[0], shift=factor[1], zero=value(z))
    steps: 1
    always: true

  - name: fixed-global-average-pool
    doc: The factor also divides by the count.
    match: quantize_linear(global_average_pool(dequantize_linear(x, xs, xz, axis=a)), s, z, axis=c)
    when: [*x_is_i8, *to_i8, *near_scales, "rank(x) >= 3 and size(x) > 0 and product(shape(x)[2:]) <= 1048576"]
    to: |
      factor = fixed_point(value(xs) / value(s) / product(shape(x)[2:]))
      fixed_sum(x, axes=range(2, rank(x)), x_zero=value(xz), multiplier=factor[0], shift=factor[1], zero=value(z))
    steps: 1
    always: true

  - name: fixed-average-pool
    doc: The mean of the integers stands for the mean. It is rounded once more if the result has another scale.
    match: >-
      quantize_linear(average_pool(dequantize_linear(x, xs, xz, axis=a), kernel_shape=k, strides=t, pads=p), s, z, axis=c)
    when:
      - *x_is_i8
      - *to_i8
      - value(xs) <= value(s) and rank(x) >= 3 and size(x) > 0 and all([p[i] < k[i % len(k)] for i in range(len(p))])
    to: quantize_linear(dequantize_linear(average_pool(x, kernel_shape=k, strides=t, pads=p), xs, xz), s, z)
    steps: 1
    always: true

  # A function of a byte is a table. It is computed while compiling, and is in the order in which a gather counts i8.

  - name: sigmoid-by-table
    doc: The table holds the result for every byte.
    match: quantize_linear(sigmoid(dequantize_linear(x, xs, xz, axis=a)), s, z, axis=c)
    when: [*x_is_i8, *to_i8]
    to: gather(quantize_linear(sigmoid(dequantized_bytes(xs, xz)), s, z), x)
    always: true

  - name: tanh-by-table
    doc: The same.
    match: quantize_linear(tanh(dequantize_linear(x, xs, xz, axis=a)), s, z, axis=c)
    when: [*x_is_i8, *to_i8]
    to: gather(quantize_linear(tanh(dequantized_bytes(xs, xz)), s, z), x)
    always: true

  - name: hard-swish-by-table
    doc: The same.
    match: quantize_linear(hard_swish(dequantize_linear(x, xs, xz, axis=a)), s, z, axis=c)
    when: [*x_is_i8, *to_i8]
    to: gather(quantize_linear(hard_swish(dequantized_bytes(xs, xz)), s, z), x)
    always: true

  - name: hard-sigmoid-by-table
    doc: The same.
    match: quantize_linear(hard_sigmoid(dequantize_linear(x, xs, xz, axis=a), alpha=alpha, beta=beta), s, z, axis=c)
    when: [*x_is_i8, *to_i8]
    to: gather(quantize_linear(hard_sigmoid(dequantized_bytes(xs, xz), alpha=alpha, beta=beta), s, z), x)
    always: true

  - name: leaky-relu-by-table
    doc: The same.
    match: quantize_linear(leaky_relu(dequantize_linear(x, xs, xz, axis=a), alpha=alpha), s, z, axis=c)
    when: [*x_is_i8, *to_i8]
    to: gather(quantize_linear(leaky_relu(dequantized_bytes(xs, xz), alpha=alpha), s, z), x)
    always: true
