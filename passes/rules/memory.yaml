doc: Forms that pay only in memory. `inplace` takes one where it makes the arena smaller, or the plan cheaper.
engine: rewrite
rules:
  - name: accumulate-matmul
    doc: A matmul can add to its residual where that lies, so the product needs no buffer.
    match: ["add(matmul(a, b), c)", "add(c, matmul(a, b))"]
    to: fused { add(matmul(a, b), c) }
    recompute: true # Where earlier passes have saved the arithmetic, a product with another reader may be computed twice.

  - name: accumulate-conv
    doc: The same, for a conv.
    match:
      - add(conv(x, w, bias..., strides=s, dilations=d, pads=p, group=g), c)
      - add(c, conv(x, w, bias..., strides=s, dilations=d, pads=p, group=g))
    to: fused { add(conv(x, w, bias..., strides=s, dilations=d, pads=p, group=g), c) }

  - name: conv-over-concat
    doc: A conv sums over its channels, so each part can be taken in, and freed, before the next is made.
    match: conv(concat(a, rest..., axis=1), w, bias..., strides=s, dilations=d, pads=p)
    when:
      - len(rest) > 0 and is_static(w)
      - dtype(w) != f16 and dtype(w) != bf16 # A conv sums in f32, and a part of its sum may be too large for f16.
    to: |
      first = conv(a, slice(w, starts=[0], ends=shape(a)[1:2], axes=[1]), bias..., strides=s, dilations=d, pads=p)
      others = concat(rest..., axis=1)
      their_filters = slice(w, starts=shape(a)[1:2], ends=shape(w)[1:2], axes=[1])
      fused { add(conv(others, their_filters, strides=s, dilations=d, pads=p), first) }
    rounding: true

  - name: relu-past-pool
    doc: A relu never changes which element is the greatest, so it can work on the smaller tensor.
    match: max_pool(relu(x), kernel_shape=k, strides=s, dilations=d, pads=p, ceil_mode=c)
    when: "sum(d) == len(d) and all([p[i] < k[i % len(k)] for i in range(len(p))])"
    to: relu(max_pool(x, kernel_shape=k, strides=s, dilations=d, pads=p, ceil_mode=c))

  - name: relu-past-slice
    doc: An elementwise op needs to compute only what the slice takes.
    match: slice(relu(x), starts=starts, ends=ends, axes=axes, steps=steps)
    to: relu(slice(x, starts=starts, ends=ends, axes=axes, steps=steps))

  - name: relu-before-expand
    doc: A broadcast can't be written in place, but its operand can, and then it stays a view.
    match: relu(expand(x, shape=s))
    to: expand(relu(x), shape=s)
