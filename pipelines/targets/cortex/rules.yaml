doc: >-
  Selects the Cortex-M kernels for layers of i8. Each rule converts to NHWC and back, and conversions between two
  kernels then cancel. The weights are repacked while compiling. A kernel always beats tuck's own loops here.
engine: rewrite

# In the products, `m` and `s` are the multipliers and the shifts that requantize the sums. `encoded` says whether all of
# them can take the faster form of `cortex_scales`. If they aren't constants, `[1]` stands in for them, which can't.

.bytes: &bytes >-
  is_static(w) and dtype(x) == i8 and dtype(w) == i8 and dtype(bias) == i32 and dtype(m) == i32 and dtype(s) in [i8, i32]

rules:
  - name: cortex-conv
    doc: A conv that reads one pixel is a dense layer. One with a filter for each channel has its own loop too.
    match: >-
      fixed_conv(x, w, bias, m, s, strides=strides, dilations=dilations, pads=pads, group=group,
      x_zero=x_zero, w_zero=w_zero, zero=zero, low=low, high=high)
    when:
      - *bytes
      - rank(x) == 4 and rank(w) == 4 and shape(bias) == shape(w)[:1]
      - shape(m) == [shape(w)[0], 1, 1] and shape(s) == shape(m)
    to: |
      factors = if is_constant(m) and is_constant(s) then values(m) else [1]
      bits = if is_constant(m) and is_constant(s) then values(s) else [1]
      encoded = all([factors[i] == 0 or factors[i] >= 1073741824 and -31 <= bits[i] and bits[i] <= -2
        for i in range(len(bits))])
      scales = cortex_scales(m, s, encoded=encoded)
      channels = cortex_channels(w, bias, scales, x_zero=x_zero, w_zero=w_zero)
      images = transpose(x, perm=[0, 2, 3, 1])
      filters = reshape(transpose(w, perm=[0, 2, 3, 1]), shape=[shape(w)[0], -1])
      y = if shape(x) == [1] + shape(w)[1:] and sum(pads) == 0 and dilations == [1, 1]
        then reshape(cortex_dense(reshape(images, shape=[1, -1]), cortex_column(channels, index=0), scales,
          cortex_dense_blocks(filters), w_zero=w_zero, zero=zero, low=low, high=high, encoded=encoded),
          shape=[1, 1, 1, -1])
        else if group == shape(x)[1] and group == shape(w)[0] and group > 1
        then cortex_depthwise(images, cortex_depthwise_filters(w, w_zero=w_zero), channels, taps=shape(w)[2:],
          strides=strides, dilations=dilations, pads=pads, x_zero=x_zero, w_zero=w_zero,
          zero=zero, low=low, high=high, encoded=encoded)
        else cortex_conv(images, filters, channels, taps=shape(w)[2:], strides=strides, dilations=dilations, pads=pads,
          group=group, x_zero=x_zero, w_zero=w_zero, zero=zero, low=low, high=high, encoded=encoded)
      transpose(y, perm=[0, 3, 1, 2])
    always: true

  - name: cortex-dense
    doc: From three rows up, a pointwise conv is faster, since it reads each weight once for four of them.
    match: fixed_matmul(x, w, bias, m, s, x_zero=x_zero, w_zero=w_zero, to=to, zero=zero, low=low, high=high)
    when:
      - *bytes
      - to in [i8, i16] and rank(x) >= 2 and rank(w) == 2 and shape(bias) == shape(w)[1:]
      - rank(m) <= 1 and shape(s) == shape(m)
    to: |
      factors = if is_constant(m) and is_constant(s) then values(m) else [1]
      bits = if is_constant(m) and is_constant(s) then values(s) else [1]
      encoded = all([factors[i] == 0 or factors[i] >= 1073741824 and -31 <= bits[i] and bits[i] <= -2
        for i in range(len(bits))])
      scales = cortex_scales(m, s, encoded=encoded)
      filters = transpose(w)
      rows = product(shape(x)[:-1])
      y = if rows >= 3 and to == i8
        then cortex_conv(reshape(x, shape=[1, rows, 1, -1]), filters,
          cortex_channels(filters, bias, expand(scales, shape=[size(bias), 2]), x_zero=x_zero, w_zero=w_zero),
          taps=[1, 1], x_zero=x_zero, w_zero=w_zero, zero=zero, low=low, high=high, encoded=encoded)
        else cortex_dense(reshape(x, shape=[rows, -1]),
          sub(bias, cortex_zero_share(filters, x_zero=x_zero, w_zero=w_zero)), scales,
          cortex_dense_blocks(filters), w_zero=w_zero, to=to, zero=zero, low=low, high=high, encoded=encoded)
      reshape(y, shape=shape(x)[:-1] + shape(bias))
    always: true

  - name: cortex-add
    match: >-
      fixed_add(a, b, a_zero=a_zero, b_zero=b_zero, headroom=headroom, a_multiplier=a_multiplier, a_shift=a_shift,
      b_multiplier=b_multiplier, b_shift=b_shift, multiplier=multiplier, shift=shift, zero=zero, low=low, high=high)
    when: [dtype(a) == i8, dtype(b) == i8, shape(a) == shape(b), a_shift <= 0, b_shift <= 0]
    to: >-
      cortex_add(a, b, a_zero=a_zero, b_zero=b_zero, headroom=headroom, a_multiplier=a_multiplier, a_shift=a_shift,
      b_multiplier=b_multiplier, b_shift=b_shift, multiplier=multiplier, shift=shift, zero=zero, low=low, high=high)
    always: true

  - name: cortex-max-pool
    match: max_pool(x, kernel_shape=k, strides=s, dilations=d, pads=p, ceil_mode=c)
    when: &images [dtype(x) == i8, rank(x) == 4]
    to: |
      images = transpose(x, perm=[0, 2, 3, 1])
      y = cortex_pool(images, is_max=true, kernel_shape=k, strides=s, dilations=d, pads=p, ceil_mode=c)
      transpose(y, perm=[0, 3, 1, 2])
    always: true

  - name: cortex-average-pool
    match: average_pool(x, kernel_shape=k, strides=s, dilations=d, pads=p, ceil_mode=c)
    when: *images
    to: |
      images = transpose(x, perm=[0, 2, 3, 1])
      y = cortex_pool(images, is_max=false, kernel_shape=k, strides=s, dilations=d, pads=p, ceil_mode=c)
      transpose(y, perm=[0, 3, 1, 2])
    always: true

  - name: cortex-max-pool-of-volume
    doc: "`rules/layouts` also offers a pool as one of a volume. This makes that form a kernel too."
    match: max_pool(x, kernel_shape=[rows, columns, 1], strides=s, dilations=d, pads=p, ceil_mode=c)
    when: &volume
      - dtype(x) == i8 and rank(x) == 5 and shape(x)[1] == 1
      - s[2] == 1 and p[2] == 0 and p[5] == 0
    to: |
      y = cortex_pool(reshape(x, shape=shape(x)[:1] + shape(x)[2:]), is_max=true,
        kernel_shape=[rows, columns], strides=s[:2], dilations=d[:2], pads=p[:2] + p[3:5], ceil_mode=c)
      reshape(y, shape=shape(x)[:2] + shape(y)[1:])
    always: true

  - name: cortex-average-pool-of-volume
    doc: The same, for a mean.
    match: average_pool(x, kernel_shape=[rows, columns, 1], strides=s, dilations=d, pads=p, ceil_mode=c)
    when: *volume
    to: |
      y = cortex_pool(reshape(x, shape=shape(x)[:1] + shape(x)[2:]), is_max=false,
        kernel_shape=[rows, columns], strides=s[:2], dilations=d[:2], pads=p[:2] + p[3:5], ceil_mode=c)
      reshape(y, shape=shape(x)[:2] + shape(y)[1:])
    always: true

  - name: cortex-mean
    match: rounded_mean(x, axes=a)
    when: &run [dtype(x) == i8, len(a) > 0, "a == range(a[0], a[-1] + 1)"]
    to: cortex_mean(x, axes=a)
    always: true

  - name: cortex-sum
    match: fixed_sum(x, axes=a, x_zero=x_zero, multiplier=multiplier, shift=shift, zero=zero)
    when: *run
    to: cortex_sum(x, axes=a, x_zero=x_zero, multiplier=multiplier, shift=shift, zero=zero)
    always: true

  - name: rounded-mean-in-layout
    doc: A mean goes over the same elements, in another order.
    match: rounded_mean(transpose(x, perm=p), axes=a)
    to: transpose(rounded_mean(x, axes=sorted([p[i] for i in a])), perm=p)

  - name: fixed-sum-in-layout
    doc: The same, for a sum.
    match: fixed_sum(transpose(x, perm=p), axes=a, x_zero=x_zero, multiplier=multiplier, shift=shift, zero=zero)
    to: |
      y = fixed_sum(x, axes=sorted([p[i] for i in a]), x_zero=x_zero, multiplier=multiplier, shift=shift, zero=zero)
      transpose(y, perm=p)
