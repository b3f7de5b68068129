doc: >
  Ops with axes among their attributes, computed in the layout that their operand has. Add these to a pass
  that selects kernels, so that a conversion needn't be undone for an op between two of them.
engine: rewrite
rules:
  - name: concat-in-layout
    doc: A concat joins its parts along the same axis, wherever that lies.
    match: concat(transpose(x, perm=p), rest..., axis=a)
    to: |
      others = [transpose(other, perm=[position(p, i) for i in range(len(p))]) for other in rest]
      transpose(if len(rest) == 0 then x else concat(x, others..., axis=p[a]), perm=p)

  - name: pad-in-layout
    doc: Each axis keeps its border.
    match: pad(transpose(x, perm=p), pads=q, mode=m, value=v)
    to: |
      back = [position(p, i) for i in range(len(p))]
      transpose(pad(x, pads=[q[i] for i in back] + [q[len(p) + i] for i in back], mode=m, value=v), perm=p)

  - name: slice-in-layout
    doc: Each axis keeps its bounds.
    match: slice(transpose(x, perm=p), starts=s, ends=e, axes=a, steps=t)
    to: transpose(slice(x, starts=s, ends=e, axes=[p[i] for i in a], steps=t), perm=p)

  - name: global-average-pool-in-layout
    doc: A mean goes over the same elements, in another order.
    match: global_average_pool(transpose(x, perm=p))
    to: transpose(reduce(x, by="mean", axes=sorted(p[2:])), perm=p)
    rounding: true

  - name: global-max-pool-in-layout
    doc: The same, for a maximum.
    match: global_max_pool(transpose(x, perm=p))
    to: transpose(reduce(x, by="max", axes=sorted(p[2:])), perm=p)

  - name: mean-in-layout
    doc: The same, for a mean along any axes.
    match: reduce_mean(transpose(x, perm=p), axes=a)
    to: transpose(reduce_mean(x, axes=sorted([p[i] for i in a])), perm=p)
    rounding: true

  - name: max-pool-channels-last
    doc: Channels that come last are one more spatial axis, along which the window has one element.
    match: max_pool(transpose(x, perm=p), kernel_shape=k, strides=s, dilations=d, pads=q, ceil_mode=c)
    when: &is_channels_last
      - rank(x) >= 3 and rank(x) <= 4
      - p == [0, rank(x) - 1] + range(1, rank(x) - 1)
    to: |
      image = reshape(x, shape=shape(x)[:1] + [1] + shape(x)[1:])
      y = max_pool(image, kernel_shape=k + [1], strides=s + [1], dilations=d + [1],
        pads=q[:len(k)] + [0] + q[len(k):] + [0], ceil_mode=c)
      transpose(reshape(y, shape=shape(x)[:1] + shape(y)[2:]), perm=p)

  - name: average-pool-channels-last
    doc: The same, for a mean.
    match: >-
      average_pool(transpose(x, perm=p),
      kernel_shape=k, strides=s, dilations=d, pads=q, ceil_mode=c, count_include_pad=counted)
    when: *is_channels_last
    to: |
      image = reshape(x, shape=shape(x)[:1] + [1] + shape(x)[1:])
      y = average_pool(image, kernel_shape=k + [1], strides=s + [1], dilations=d + [1],
        pads=q[:len(k)] + [0] + q[len(k):] + [0], ceil_mode=c, count_include_pad=counted)
      transpose(reshape(y, shape=shape(x)[:1] + shape(y)[2:]), perm=p)
