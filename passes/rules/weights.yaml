doc: >
  Shifts and scales, moved to the conv or the matmul that can apply them in its own step. No scale is multiplied
  into a weight: a weight's values are unknown while compiling, and the product could overflow or underflow.
engine: rewrite
rules:
  - name: shift-into-conv
    doc: What is added to each channel is a bias.
    match: add(conv(x, w, strides=s, dilations=d, pads=p, group=g), shift)
    when:
      - is_static(shift) and rank(shift) <= rank(x) and size(shift) == shape(w)[0]
      - size(shift) == 1 or rank(shift) >= rank(x) - 1 and shape(shift)[1 - rank(x)] == size(shift)
    to: conv(x, w, reshape(shift, shape=[-1]), strides=s, dilations=d, pads=p, group=g)
    rounding: true

  - name: scale-before-transpose
    doc: A scale by one number commutes with a view, and may then fuse with a matmul.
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

  - name: scale-smaller-factor
    doc: Exporters scale both the queries and the keys. Scaling only the smaller spares a copy of a cache of keys.
    match: matmul(a, mul(b, scale))
    when:
      - dtype(b) in [f32, f64] and not is_static(a) and not is_static(b)
      - bound(size(a)) < bound(size(b))
      - is_constant(scale) and size(scale) == 1 and rank(scale) <= rank(b)
      - 1e-3 < abs(value(scale)) and abs(value(scale)) <= 1
    to: matmul(mul(a, reshape(scale, shape=[])), b)
    rounding: true
