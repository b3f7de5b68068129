- op: cortex_pool
  doc: A max pool of NHWC images, or an average pool that doesn't count the padding.
  inputs: [x]
  attributes:
    is_max: { type: bool, doc: "Whether it takes the greatest element, and not the mean." }
    kernel_shape: { type: sizes, doc: The rows and columns of the window. }
    strides: { type: sizes, default: [1, 1], doc: "The step down, and across." }
    dilations: { type: sizes, default: [1, 1], doc: The spacing of the window's taps. }
    pads: { type: sizes, default: [0, 0, 0, 0], doc: "The padding above, left, below and right." }
    ceil_mode: { type: bool, default: false, doc: Whether a last window may run past the padding. }
  require:
    - { that: dtype(x) == i8 and rank(x) == 4 and size(x) > 0, otherwise: it takes i8 images }
    - { that: product(kernel_shape) < 8000000, otherwise: the sum of a window must fit an i32 }
  body: |
    planes = transpose(x, perm=[0, 3, 1, 2])
    pooled = if is_max
      then max_pool(planes, kernel_shape=kernel_shape, strides=strides, dilations=dilations,
        pads=pads, ceil_mode=ceil_mode)
      else average_pool(planes, kernel_shape=kernel_shape, strides=strides, dilations=dilations,
        pads=pads, ceil_mode=ceil_mode)
    transpose(pooled, perm=[0, 2, 3, 1])
  kernel:
    cost: >-
      20 + 4 * product(kernel_shape) * size(out) / shape(x)[3]
      + size(out) * (if is_max then 2 + 0.6 * product(kernel_shape) else 10 + 2 * product(kernel_shape))
    overlap: { over: x, order: either, when: "size(out) > shape(out)[3]" }
    c:
      file: ./pools.c
      function: cortex_pool
      arguments: [x, out, shape(x), shape(out), kernel_shape, strides, dilations, pads, is_max, is_backward]

- op: cortex_mean
  doc: "`rounded_mean` of i8 along axes that follow each other."
  inputs: [x]
  attributes:
    axes: &axes { type: axes, doc: "The axes, which remain with extent 1." }
  require:
    - &run
      that: dtype(x) == i8 and size(x) > 0 and len(axes) > 0 and axes == range(axes[0], axes[-1] + 1)
      otherwise: it takes i8, and axes that follow each other
    - &few { that: "product([shape(x)[axis] for axis in axes]) < 8000000", otherwise: the sum must fit an i32 }
  body: rounded_mean(x, axes=axes)
  kernel:
    cost: &cost 20 + 2.3 * size(x) + 10 * size(out)
    c:
      file: ./pools.c
      function: cortex_mean
      arguments: [x, out, &images "product(shape(x)[:axes[0]])", size(x) / size(out),
                  &channels "product(shape(x)[axes[-1] + 1:])"]

- op: cortex_sum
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
    - *few
    - { that: "-128 <= min(x_zero, zero) and max(x_zero, zero) <= 127", otherwise: the zero points must be bytes }
  body: fixed_sum(x, axes=axes, x_zero=x_zero, multiplier=multiplier, shift=shift, zero=zero)
  kernel:
    cost: *cost
    c:
      file: ./pools.c
      function: cortex_sum
      arguments: [x, out, *images, size(x) / size(out), *channels, x_zero, multiplier, shift, zero]
