doc: Pads and activations round convs and pools.
engine: rewrite
rules:
  - name: pad-into-conv
    doc: A conv pads with zeros by itself, and needs no padded copy.
    match: conv(pad(x, pads=q), w, bias..., strides=s, dilations=d, pads=p, group=g)
    when: "sum(q[:2]) + sum(q[rank(x):rank(x) + 2]) == 0"
    to: |
      border = q[2:rank(x)] + q[rank(x) + 2:]
      conv(x, w, bias..., strides=s, dilations=d, pads=[p[i] + border[i] for i in range(len(p))], group=g)
    rounding: true # A padded zero times an infinite weight is NaN, but the conv's own padding is skipped.

  - name: pad-into-fixed-conv
    doc: The zero point stands for zeros. The image has its channels last, as in a TensorFlow Lite model.
    match: >-
      fixed_conv(transpose(pad(x, pads=q, value=v), perm=[0, 3, 1, 2]), w, bias, m, s,
      strides=t, dilations=d, pads=p, group=g, x_zero=x_zero, zero=zero, low=low, high=high)
    when:
      - dtype(x) in [i8, i16] and dtype(w) == i8 and dtype(bias) in [i32, i64] and dtype(m) == i32 and dtype(s) == i8
      - rank(x) == 4 and rank(w) == 4 and rank(bias) == 1 and x_zero == v and q[0] + q[3] + q[4] + q[7] == 0
    to: >-
      fixed_conv(transpose(x, perm=[0, 3, 1, 2]), w, bias, m, s, strides=t, dilations=d, group=g,
      pads=[p[0] + q[1], p[1] + q[2], p[2] + q[5], p[3] + q[6]], x_zero=x_zero, zero=zero, low=low, high=high)

  - name: pad-into-average-pool
    doc: Explicit zeros take part in a mean, as the pool's own padding does when it is counted.
    match: average_pool(pad(x, pads=q), kernel_shape=k, strides=s, dilations=d, count_include_pad=counted)
    when: "sum(q[:2]) + sum(q[rank(x):rank(x) + 2]) == 0"
    to: average_pool(x, kernel_shape=k, strides=s, dilations=d, pads=q[2:rank(x)] + q[rank(x) + 2:], count_include_pad=true)

  - name: pad-into-max-pool
    doc: Negative infinity never wins a maximum, just as the pool's own padding doesn't.
    match: max_pool(pad(x, pads=q, value=-inf), kernel_shape=k, strides=s, dilations=d)
    when: "sum(q[:2]) + sum(q[rank(x):rank(x) + 2]) == 0"
    to: max_pool(x, kernel_shape=k, strides=s, dilations=d, pads=q[2:rank(x)] + q[rank(x) + 2:])
