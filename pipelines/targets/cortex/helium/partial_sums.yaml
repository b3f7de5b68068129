doc: What ../streaming.yaml does for the other kernels. It lets `fit` split the last layers along their sums.
engine: rewrite
rules:
  - name: stream-helium-mean
    match: helium_mean(x, axes=a)
    when: dtype(x) == i8
    to: rounded_mean(x, axes=a)
    always: true

  - name: stream-helium-sum
    match: helium_sum(x, axes=a, x_zero=x_zero, multiplier=multiplier, shift=shift, zero=zero)
    when: dtype(x) == i8
    to: fixed_sum(x, axes=a, x_zero=x_zero, multiplier=multiplier, shift=shift, zero=zero)
    always: true

  - name: stream-helium-dense
    doc: A few filters over a whole image give a few sums for each of its rows.
    match: >-
      helium_dense(reshape(x, shape=flat), w, table, filters=filters, to=to, zero=zero, low=low, high=high,
      shifts_right=shifts_right)
    when:
      - dtype(x) == i8 and rank(x) == 4 and flat == [1, size(x)]
      - dtype(w) == i8 and shape(w) == [shape(w)[0], int((size(x) + 15) / 16), 4, 16]
      - dtype(table) == i32 and shape(table) == [shape(w)[0], 3, 4]
      - shape(x)[1] > 1 and size(x) / shape(x)[1] >= 16 * shape(w)[0]
    to: |
      rows = shape(x)[1]
      by_row = reshape(helium_untiled(w, shape=[4 * shape(w)[0], size(x)]), shape=[4 * shape(w)[0], rows, -1])
      tiles = helium_tiles(reshape(transpose(by_row, perm=[1, 0, 2]), shape=[-1, size(x) / rows]))
      sums = helium_row_sums(reshape(x, shape=[rows, -1]), reshape(tiles, shape=[rows, shape(w)[0], -1, 4, 16]))
      cortex_total(slice(sums, starts=[0], ends=[filters], axes=[1]), helium_table_row(table, row=0, channels=filters),
        helium_table_row(table, row=1, channels=filters), helium_table_row(table, row=2, channels=filters),
        to=to, zero=zero, low=low, high=high)
    always: true
