doc: >-
  Lets `fit` split the last layers of an image model along their sums, so that the image before them is never whole.
  A kernel takes no partial sum, so tuck's own loops do the adding up.
engine: rewrite
rules:
  - name: stream-mean
    match: cortex_mean(x, axes=a)
    when: dtype(x) == i8
    to: rounded_mean(x, axes=a)
    always: true

  - name: stream-sum
    match: cortex_sum(x, axes=a, x_zero=x_zero, multiplier=multiplier, shift=shift, zero=zero)
    when: dtype(x) == i8
    to: fixed_sum(x, axes=a, x_zero=x_zero, multiplier=multiplier, shift=shift, zero=zero)
    always: true

  - name: stream-dense
    doc: A few filters over a whole image give a few sums for each of its rows.
    match: cortex_dense(reshape(x, shape=flat), bias, scales, w, to=to, zero=zero, low=low, high=high, encoded=encoded)
    when:
      - dtype(x) == i8 and rank(x) == 4 and flat == [1, size(x)]
      - dtype(bias) == i32 and rank(bias) == 1 and dtype(scales) == i32 and shape(scales) in [[1, 2], [size(bias), 2]]
      - dtype(w) == i8 and shape(w) == [int((size(bias) + 3) / 4), size(x) / 4, 4, 4]
      - shape(x)[1] > 1 and size(x) / shape(x)[1] % 4 == 0 and size(x) / shape(x)[1] >= 4 * size(bias)
    to: |
      rows = shape(x)[1]
      blocks = transpose(reshape(w, shape=[shape(w)[0], rows, -1, 4, 4]), perm=[1, 0, 2, 3, 4])
      sums = cortex_row_sums(reshape(x, shape=[rows, -1]), blocks, filters=size(bias))
      cortex_total(sums, bias, cortex_multipliers(scales, encoded=encoded), cortex_shifts(scales, encoded=encoded),
        to=to, zero=zero, low=low, high=high)
    always: true
