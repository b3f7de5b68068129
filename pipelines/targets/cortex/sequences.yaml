doc: >-
  Makes each conv along one axis a conv of images, which the kernels take. It runs before a `fold`, so that the rules
  which select them still see the scales as constants.
engine: rewrite
rules:
  - name: conv-of-sequence
    doc: A sequence is an image that is one pixel wide.
    match: >-
      fixed_conv(x, w, bias, m, s, strides=strides, dilations=dilations, pads=pads, group=group,
      x_zero=x_zero, zero=zero, low=low, high=high)
    when:
      - dtype(x) == i8 and dtype(w) == i8 and dtype(bias) == i32 and dtype(m) == i32 and dtype(s) in [i8, i32]
      - rank(x) == 3 and rank(w) == 3 and shape(bias) == shape(w)[:1]
      - shape(m) == [shape(w)[0], 1] and shape(s) == shape(m)
    to: |
      images = reshape(transpose(x, perm=[0, 2, 1]), shape=[shape(x)[0], shape(x)[2], 1, shape(x)[1]])
      y = fixed_conv(transpose(images, perm=[0, 3, 1, 2]), reshape(w, shape=shape(w) + [1]), bias,
        reshape(m, shape=[-1, 1, 1]), reshape(s, shape=[-1, 1, 1]),
        strides=strides + [1], dilations=dilations + [1], pads=[pads[0], 0, pads[1], 0], group=group,
        x_zero=x_zero, zero=zero, low=low, high=high)
      transpose(reshape(transpose(y, perm=[0, 2, 3, 1]), shape=[shape(y)[0], shape(y)[2], shape(y)[1]]), perm=[0, 2, 1])
    always: true
