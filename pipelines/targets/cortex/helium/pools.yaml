# Costs are in instructions.

- op: helium_pool
  doc: A max pool of NHWC images, or an average pool that doesn't count the padding.
  inputs: [x]
  attributes:
    is_max: { type: bool, doc: "Whether it takes the greatest element, and not the mean." }
    kernel_shape: { type: sizes, doc: The rows and columns of the window. }
    strides: { type: sizes, default: [1, 1], doc: "The step down, and across." }
    pads: { type: sizes, default: [0, 0, 0, 0], doc: "The padding above, left, below and right." }
  require:
    - { that: dtype(x) == i8 and rank(x) == 4 and size(x) > 0 and size(x) < 16777216, otherwise: it takes i8 images below 16 MiB }
    - { that: "all([pads[i] < kernel_shape[i % 2] for i in range(4)])", otherwise: each window must hold a pixel }
    - { that: is_max or product(kernel_shape) <= 2048, otherwise: "it divides by multiplying, which is exact up to 2,048 pixels" }
  body: |
    planes = transpose(x, perm=[0, 3, 1, 2])
    pooled = if is_max
      then max_pool(planes, kernel_shape=kernel_shape, strides=strides, pads=pads)
      else average_pool(planes, kernel_shape=kernel_shape, strides=strides, pads=pads)
    transpose(pooled, perm=[0, 2, 3, 1])
  kernel:
    cost: >-
      20 + size(out) / shape(x)[3] * (20 + (if is_max then int((shape(x)[3] + 15) / 16) else int((shape(x)[3] + 3) / 4))
      * (10 + 4 * kernel_shape[0] + 3 * product(kernel_shape)))
    overlap: { over: x, order: either, when: "size(out) > shape(out)[3]" }
    c:
      file: ./pools.c
      function: helium_pool
      arguments: [x, out, shape(x), shape(out), kernel_shape, strides, pads, is_max, is_backward]

- op: helium_mean
  doc: "`rounded_mean` of i8 along axes that follow each other."
  inputs: [x]
  attributes:
    axes: &axes { type: axes, doc: "The axes, which remain with extent 1." }
  require:
    - &run
      that: dtype(x) == i8 and size(x) > 0 and size(x) < 8000000 and len(axes) > 0 and axes == range(axes[0], axes[-1] + 1)
      otherwise: it takes fewer than 8 million i8, and axes that follow each other
    - that: product([shape(x)[axis] for axis in axes]) <= 2048
      otherwise: it divides by multiplying, which is exact up to 2,048 elements
  body: rounded_mean(x, axes=axes)
  kernel:
    cost: &cost >-
      20 + product(shape(x)[:axes[0]]) * int((product(shape(x)[axes[-1] + 1:]) + 3) / 4) * (18 + 3 * size(x) / size(out))
    c:
      file: ./pools.c
      function: helium_mean
      arguments: [x, out, &groups "product(shape(x)[:axes[0]])", size(x) / size(out),
                  &channels "product(shape(x)[axes[-1] + 1:])"]

- op: helium_sum
  doc: "`fixed_sum` of i8 along axes that follow each other."
  inputs: [x]
  attributes:
    axes: *axes
    x_zero: { type: int, default: 0, doc: The zero point of `x`. }
    multiplier: { type: int, doc: The factor's multiplier. }
    shift: { type: int, doc: The factor's shift. }
    zero: { type: int, default: 0, doc: The result's zero point. }
  require:
    - *run
    - that: -128 <= min(x_zero, zero) and max(x_zero, zero) <= 127 and abs(shift) <= 31
      otherwise: the zero points must be bytes, and the shift from -31 to 31
  body: fixed_sum(x, axes=axes, x_zero=x_zero, multiplier=multiplier, shift=shift, zero=zero)
  kernel:
    cost: *cost
    c:
      file: ./pools.c
      function: helium_sum
      arguments: [x, out, *groups, size(x) / size(out), *channels, x_zero, multiplier, shift, zero]
