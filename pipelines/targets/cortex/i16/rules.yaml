doc: Selects the Cortex-M kernels for layers of 16-bit activations.
engine: rewrite

.types: &types >-
  is_static(w) and dtype(x) == i16 and dtype(w) == i8 and dtype(bias) == i64 and dtype(m) == i32 and dtype(s) in [i8, i32]
.factors: &factors >-
  is_constant(m) and is_constant(s) and min(values(m)) >= 0 and min(values(s)) >= -31 and max(values(s)) <= 14

rules:
  - name: cortex-conv-i16
    match: >-
      fixed_conv(x, w, bias, m, s, strides=strides, dilations=dilations, pads=pads, group=group, low=low, high=high)
    when:
      - *types
      - rank(x) == 4 and rank(w) == 4 and shape(bias) == shape(w)[:1]
      - shape(m) == [shape(w)[0], 1, 1] and shape(s) == shape(m)
      - *factors
      - group == 1 or group == shape(x)[1] and group == shape(w)[0] and product(shape(w)[2:]) <= 256
    to: |
      images = transpose(x, perm=[0, 2, 3, 1])
      scales = cortex_scales_i16(m, s)
      y = if group == 1
        then cortex_conv_i16(images,
          cortex_blocks_i16(reshape(transpose(w, perm=[0, 2, 3, 1]), shape=[shape(w)[0], -1])), bias, scales,
          taps=shape(w)[2:], strides=strides, dilations=dilations, pads=pads, low=low, high=high)
        else cortex_depthwise_i16(images, cortex_taps_i16(w), bias, scales,
          taps=shape(w)[2:], strides=strides, dilations=dilations, pads=pads, low=low, high=high)
      transpose(y, perm=[0, 3, 1, 2])
    always: true

  - name: cortex-dense-i16
    doc: A dense layer is a pointwise conv, with a pixel for each row.
    match: fixed_matmul(x, w, bias, m, s, low=low, high=high)
    when:
      - *types
      - rank(x) >= 2 and rank(w) == 2 and shape(bias) == shape(w)[1:] and rank(m) <= 1 and shape(s) == shape(m)
      - *factors
    to: |
      rows = reshape(x, shape=[1, -1, 1, shape(x)[-1]])
      scales = expand(cortex_scales_i16(m, s), shape=[size(bias), 2])
      y = cortex_conv_i16(rows, cortex_blocks_i16(transpose(w)), bias, scales, low=low, high=high)
      reshape(y, shape=shape(x)[:-1] + shape(bias))
    always: true
