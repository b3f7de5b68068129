doc: >
  Scales and batch norms folded into weights. The new weights are lazy: they are derived when the program is
  loaded, so the plan is the same without the weight file.
engine: rewrite
rules:
  - name: scale-into-conv
    doc: A conv is linear in each result channel's filter.
    match: mul(conv(x, w, strides=s, dilations=d, pads=p, group=g), scale)
    when:
      - is_float(x) and is_static(w) and is_static(scale)
      - rank(scale) <= rank(x) and size(scale) == shape(w)[0]
      - size(scale) == 1 or rank(scale) >= rank(x) - 1 and shape(scale)[1 - rank(x)] == size(scale)
    to: conv(x, mul(w, reshape(scale, shape=[-1] + [1 for _ in shape(w)[1:]])), strides=s, dilations=d, pads=p, group=g)
    rounding: true

  - name: scale-into-biased-conv
    doc: The same, with a bias.
    match: mul(conv(x, w, bias, strides=s, dilations=d, pads=p, group=g), scale)
    when:
      - is_float(x) and is_static(w) and is_static(scale) and is_static(bias)
      - rank(scale) <= rank(x) and size(scale) == shape(w)[0]
      - size(scale) == 1 or rank(scale) >= rank(x) - 1 and shape(scale)[1 - rank(x)] == size(scale)
    to: |
      filters = mul(w, reshape(scale, shape=[-1] + [1 for _ in shape(w)[1:]]))
      conv(x, filters, mul(bias, reshape(scale, shape=[-1])), strides=s, dilations=d, pads=p, group=g)
    rounding: true

  - name: shift-into-conv
    doc: What is added to each channel is a bias.
    match: add(conv(x, w, strides=s, dilations=d, pads=p, group=g), shift)
    when:
      - is_static(shift) and rank(shift) <= rank(x) and size(shift) == shape(w)[0]
      - size(shift) == 1 or rank(shift) >= rank(x) - 1 and shape(shift)[1 - rank(x)] == size(shift)
    to: conv(x, w, reshape(shift, shape=[-1]), strides=s, dilations=d, pads=p, group=g)
    rounding: true

  - name: shift-into-bias
    doc: The same, where there is a bias already.
    match: add(conv(x, w, bias, strides=s, dilations=d, pads=p, group=g), shift)
    when:
      - is_static(bias) and is_static(shift) and rank(shift) <= rank(x) and size(shift) == shape(w)[0]
      - size(shift) == 1 or rank(shift) >= rank(x) - 1 and shape(shift)[1 - rank(x)] == size(shift)
    to: conv(x, w, add(bias, reshape(shift, shape=[-1])), strides=s, dilations=d, pads=p, group=g)
    rounding: true

  - name: scale-into-matmul
    doc: A matmul is linear in each column of its weight.
    match: mul(matmul(x, w), scale)
    when: is_float(x) and is_static(w) and is_static(scale) and rank(w) == 2 and rank(scale) <= 1
    to: matmul(x, mul(w, scale))
    rounding: true

  - name: scale-into-biased-matmul
    doc: The same, with a bias.
    match: mul(add(matmul(x, w), bias), scale)
    when: is_float(x) and is_static(w) and is_static(bias) and is_static(scale) and rank(w) == 2 and rank(scale) <= 1
    to: add(matmul(x, mul(w, scale)), mul(bias, scale))
    rounding: true

  - name: scale-before-transpose
    doc: A scale by one number commutes with a view, and may then reach a matmul's weight.
    match: mul(transpose(x, perm=p), scale)
    when: is_constant(scale) and size(scale) == 1
    to: transpose(mul(x, reshape(scale, shape=[])), perm=p)

  - name: scale-before-reshape
    doc: The same, for a reshape.
    match: mul(reshape(x, shape=s), scale)
    when: is_constant(scale) and size(scale) == 1
    to: reshape(mul(x, reshape(scale, shape=[])), shape=s)

  - name: scale-before-expand
    doc: Scaling before a broadcast is less work, and lets the broadcast stay a view.
    match: mul(expand(x, shape=s), scale)
    when: is_constant(scale) and size(scale) == 1
    to: expand(mul(x, reshape(scale, shape=[])), shape=s)
