doc: >-
  Offers the Helium kernels for layers of i8. They compete by cost with those of the Cortex-M4, which take what these
  don't, such as a conv in several groups.
engine: rewrite

# In the products, `m` and `s` are the multipliers and the shifts that requantize the sums. `shifts_right` says whether
# each channel is known to shift only to the right, so that the kernel can leave out the shift to the left.

.bytes: &bytes dtype(x) == i8 and dtype(w) == i8 and dtype(bias) == i32 and dtype(m) == i32 and dtype(s) in [i8, i32]
.images: &images >-
  rank(x) == 4 and rank(w) == 4 and shape(bias) == shape(w)[:1]
  and shape(m) == [shape(w)[0], 1, 1] and shape(s) == shape(m)

rules:
  - name: helium-conv
    doc: A 1x1 conv is a dense layer on each pixel, and needs no copy of its windows.
    match: >-
      fixed_conv(x, w, bias, m, s, strides=strides, dilations=dilations, pads=pads,
      x_zero=x_zero, w_zero=w_zero, zero=zero, low=low, high=high)
    when: [*bytes, *images]
    to: |
      factors = if is_constant(m) then values(m) else [1 for _ in range(size(m))]
      bits = if is_constant(s) then values(s) else [0]
      shifts_right = is_constant(s) and all([bits[i] < 0 or factors[i] == 0 for i in range(len(bits))])
      images = transpose(x, perm=[0, 2, 3, 1])
      tiles = helium_tiles(reshape(transpose(w, perm=[0, 2, 3, 1]), shape=[shape(w)[0], -1]))
      table = helium_table(sub(bias, cortex_zero_share(w, x_zero=x_zero, w_zero=w_zero)), m, s)
      y = if shape(w)[2:] == [1, 1] and strides == [1, 1] and sum(pads) == 0
        then helium_dense(images, tiles, table, filters=shape(w)[0], w_zero=w_zero, zero=zero, low=low, high=high,
          shifts_right=shifts_right)
        else helium_conv(images, tiles, table, filters=shape(w)[0], taps=shape(w)[2:], strides=strides, dilations=dilations,
          pads=pads, x_zero=x_zero, w_zero=w_zero, zero=zero, low=low, high=high, shifts_right=shifts_right)
      transpose(y, perm=[0, 3, 1, 2])

  - name: helium-depthwise
    doc: The kernel for small windows prepares each row, which pays only if the row has several pixels.
    match: >-
      fixed_conv(x, w, bias, m, s, strides=strides, dilations=dilations, pads=pads, group=group,
      x_zero=x_zero, zero=zero, low=low, high=high)
    when: [*bytes, *images, "group == shape(x)[1]", "shape(w) == [shape(w)[0], 1, shape(w)[2], shape(w)[3]]", group > 1, "shape(w)[0] / group in [1, 2, 4, 8, 16, 32, 64]"]
    to: |
      factors = if is_constant(m) then values(m) else [1 for _ in range(size(m))]
      bits = if is_constant(s) then values(s) else [0]
      shifts_right = is_constant(s) and all([bits[i] < 0 or factors[i] == 0 for i in range(len(bits))])
      images = transpose(x, perm=[0, 2, 3, 1])
      folded = sub(bias, cortex_zero_share(w, x_zero=x_zero))
      taps = shape(w)[2:]
      is_small = max(taps) <= 4 and dilations[1] == 1 and strides[1] <= 4 and group % 4 == 0
      y = if is_small and group == shape(w)[0] and product(taps) >= 4 and shape(x)[3] >= 3
        then helium_depthwise_small(images, helium_windows(w), helium_table(folded, m, s), taps=taps, strides=strides,
          dilations=dilations, pads=pads, x_zero=x_zero, zero=zero, low=low, high=high, shifts_right=shifts_right)
        else helium_depthwise(images, helium_taps(w), helium_table(folded, m, s, spread=4), taps=taps, strides=strides,
          dilations=dilations, pads=pads, depth_multiplier=shape(w)[0] / group, x_zero=x_zero, zero=zero, low=low,
          high=high, shifts_right=shifts_right)
      transpose(y, perm=[0, 3, 1, 2])

  - name: helium-dense
    match: fixed_matmul(x, w, bias, m, s, x_zero=x_zero, w_zero=w_zero, to=to, zero=zero, low=low, high=high)
    when:
      - *bytes
      - to == i8 or to == i16 and [zero, low, high] == [0, -32768, 32767]
      - rank(x) >= 2 and rank(w) == 2 and shape(bias) == shape(w)[1:] and rank(m) <= 1 and shape(s) == shape(m)
    to: |
      factors = if is_constant(m) then values(m) else [1 for _ in range(size(m))]
      bits = if is_constant(s) then values(s) else [0]
      shifts_right = is_constant(s) and all([bits[i] < 0 or factors[i] == 0 for i in range(len(bits))])
      filters = transpose(w)
      table = helium_table(sub(bias, cortex_zero_share(filters, x_zero=x_zero, w_zero=w_zero)), m, s)
      helium_dense(x, helium_tiles(filters), table, filters=size(bias), w_zero=w_zero, to=to, zero=zero,
        low=low, high=high, shifts_right=shifts_right)

  - name: helium-add
    match: >-
      fixed_add(a, b, a_zero=a_zero, b_zero=b_zero, a_multiplier=a_multiplier, a_shift=a_shift,
      b_multiplier=b_multiplier, b_shift=b_shift, multiplier=multiplier, shift=shift, zero=zero, low=low, high=high)
    when: [dtype(a) == i8, dtype(b) == i8, shape(a) == shape(b), a_shift <= 0, b_shift <= 0, shift <= 0]
    to: >-
      helium_add(a, b, a_zero=a_zero, b_zero=b_zero, a_multiplier=a_multiplier, a_shift=a_shift,
      b_multiplier=b_multiplier, b_shift=b_shift, multiplier=multiplier, shift=shift, zero=zero, low=low, high=high)

  - name: helium-pool
    match: cortex_pool(x, is_max=is_max, kernel_shape=k, strides=s, pads=p)
    when: ["all([p[i] < k[i % 2] for i in range(4)])", is_max or product(k) <= 2048]
    to: helium_pool(x, is_max=is_max, kernel_shape=k, strides=s, pads=p)

  - name: helium-mean
    match: cortex_mean(x, axes=a)
    when: product([shape(x)[axis] for axis in a]) <= 2048
    to: helium_mean(x, axes=a)

  - name: helium-sum
    match: cortex_sum(x, axes=a, x_zero=x_zero, multiplier=multiplier, shift=shift, zero=zero)
    to: helium_sum(x, axes=a, x_zero=x_zero, multiplier=multiplier, shift=shift, zero=zero)
