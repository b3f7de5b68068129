doc: Fewer views, and views moved out of the way of fusion.
engine: rewrite
rules:
  - name: identity
    doc: It does nothing.
    match: identity(x)
    to: x

  - name: same-reshape
    doc: A reshape or an expand to the operand's own shape does nothing.
    match: ["reshape(x, shape=s)", "expand(x, shape=s)"]
    when: s == shape(x)
    to: x

  - name: two-reshapes
    doc: Only the last shape matters.
    match: reshape(reshape(x, shape=first), shape=s)
    to: reshape(x, shape=s)

  - name: two-transposes
    doc: Permutations compose.
    match: transpose(transpose(x, perm=p), perm=q)
    to: transpose(x, perm=[p[axis] for axis in q])

  - name: same-transpose
    doc: The identity permutation does nothing.
    match: transpose(x, perm=p)
    when: p == range(rank(x))
    to: x

  - name: batch-transpose
    doc: Exporters flatten the leading axes to swap the last two, and then restore them.
    match: reshape(transpose(reshape(x, shape=flat), perm=[0, 2, 1]), shape=s)
    when: [rank(x) > 2, "flat[1:] == shape(x)[-2:]", "s == shape(x)[:-2] + [flat[2], flat[1]]"]
    to: transpose(x, perm=range(rank(x) - 2) + [rank(x) - 1, rank(x) - 2])

  - name: whole-slice
    doc: A forward slice as large as its operand is its operand.
    match: slice(x, starts=starts, ends=ends, axes=axes)
    when: "all([starts[i] == 0 and ends[i] == shape(x)[axes[i]] for i in range(len(axes))])"
    to: x

  - name: lone-concat
    doc: A concat of one part is that part.
    match: concat(x, axis=a)
    to: x

  - name: empty-pad
    doc: A border of nothing.
    match: pad(x, pads=p, mode=m, value=v)
    when: sum(p) == 0
    to: x

  - name: gather-one
    doc: Gathering one known index is a slice, which is a view.
    match: gather(x, index, axis=a)
    when: [is_constant(index) and size(index) == 1, "-shape(x)[a] <= value(index) and value(index) < shape(x)[a]"]
    to: |
      at = value(index) % shape(x)[a]
      reshape(slice(x, starts=[at], ends=[at + 1], axes=[a]), shape=shape(x)[:a] + shape(index) + shape(x)[a + 1:])

  - name: scatter-to-slice
    doc: Exporters write an assignment to a slice as a scatter, with a table that has the index of every element.
    match: scatter_nd(x, indices, updates)
    when:
      - is_constant(indices)
      - "all([-shape(x)[a] <= index_grid(indices)[0][a] for a in range(shape(indices)[-1])])"
    # Indices that pass the end of an axis leave a slice that is too short, and so the scatter stays.
    to: |
      grid = index_grid(indices)
      indexed = range(len(grid[0]))
      first = [if grid[0][a] < 0 then grid[0][a] + shape(x)[a] else grid[0][a] for a in indexed]
      axes = [a for a in indexed if first[a] != 0 or grid[1][a] != 1 or grid[2][a] != shape(x)[a]]
      update_slice(x, reshape(updates, shape=grid[2] + shape(x)[len(indexed):]), axes=axes,
        starts=[first[a] for a in axes], ends=[first[a] + grid[2][a] * grid[1][a] for a in axes],
        steps=[grid[1][a] for a in axes])
    always: true

  - name: unflattened-matmul
    doc: A matmul takes any leading axes. Reshaping its operand instead lets what follows fuse with it.
    match: reshape(matmul(x, w), shape=s)
    when: [rank(w) == 2 and rank(x) == 2 and len(s) > 2, "s[-1] == shape(w)[1]"]
    to: matmul(reshape(x, shape=s[:-1] + shape(x)[1:]), w)

  - name: unflattened-bias
    doc: The same, with a bias along the last axis.
    match: ["reshape(add(matmul(x, w), bias), shape=s)", "reshape(gemm(x, w, bias), shape=s)"]
    when: [rank(w) == 2 and rank(x) == 2 and len(s) > 2 and rank(bias) <= 1, "s[-1] == shape(w)[1]"]
    # A gemm adds its bias before it rounds, so its product need not fit in f16.
    to: |
      rows = reshape(x, shape=s[:-1] + shape(x)[1:])
      if dtype(x) in [f16, bf16] then gemm(rows, w, bias) else add(matmul(rows, w), bias)
    rounding: true

  - name: expand-left-to-broadcast
    doc: An op that broadcasts needs no expand before it. Where the shapes differ without it, this doesn't apply.
    match: where(expand(c, shape=s), a, b)
    when: broadcast(shape(c), broadcast(shape(a), shape(b))) == broadcast(s, broadcast(shape(a), shape(b)))
    to: where(c, a, b)

  - name: grouped-heads
    doc: >
      Grouped attention repeats each key or value head, and then merges the repeats with the heads, which takes a
      copy. Splitting the other operand's heads instead lets the matmul broadcast, so the expand stays a view.
    match: matmul(a, reshape(expand(b, shape=e), shape=s))
    when: [len(e) == 5 and len(s) == 4 and rank(a) == 4, "s == [e[0], e[1] * e[2], e[3], e[4]]", "shape(a)[:2] == s[:2]"]
    to: reshape(matmul(reshape(a, shape=e[:3] + shape(a)[2:]), expand(b, shape=e)), shape=shape(a)[:3] + [e[4]])
    always: true # The copy takes no arithmetic, so its cost would not show.

  - name: grouped-keys
    doc: The same, for keys, which are transposed.
    match: matmul(a, transpose(reshape(expand(b, shape=e), shape=s), perm=[0, 1, 3, 2]))
    when: [len(e) == 5 and len(s) == 4 and rank(a) == 4, "s == [e[0], e[1] * e[2], e[3], e[4]]", "shape(a)[:2] == s[:2]"]
    to: |
      keys = transpose(expand(b, shape=e), perm=[0, 1, 2, 4, 3])
      reshape(matmul(reshape(a, shape=e[:3] + shape(a)[2:]), keys), shape=shape(a)[:3] + [e[3]])
    always: true
