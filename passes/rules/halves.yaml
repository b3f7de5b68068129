doc: >
  Products, convs and gathers that read a weight of f16 or bf16 as it lies, where the model casts it to f32 first. So a
  large weight is never widened whole.
engine: rewrite

# A smaller weight is widened once, at load time.
.large_half: &large_half dtype(w) in [f16, bf16] and is_static(w) and size(w) > 16384
# As for codes, a filter that is larger than its image counts as large too.
.large_filter: &large_filter >-
  dtype(w) in [f16, bf16] and is_static(w) and rank(w) >= 3 and (size(w) > 16384 or size(w) > bound(size(x)))

rules:
  - name: matmul-of-halves
    doc: A wide product widens its operands as it reads them.
    match: matmul(x, cast(w, to=f32))
    when: *large_half
    to: matmul(x, w, wide=true)
    always: true

  - name: halves-by-matrix
    doc: The same, with the weight on the left.
    match: matmul(cast(w, to=f32), x)
    when: *large_half
    to: matmul(w, x, wide=true)
    always: true

  - name: gemm-of-halves
    doc: The same, for a gemm.
    match: gemm(x, cast(w, to=f32), c..., trans_b=turns)
    when: *large_half
    to: |
      y = matmul(x, if turns then transpose(w) else w, wide=true)
      if len(c) == 0 then y else add(y, c...)
    always: true

  - name: conv-of-halves
    doc: The same, for a conv.
    match: conv(x, cast(w, to=f32), bias..., strides=k, dilations=d, pads=p, group=g)
    when: *large_filter
    to: conv(x, w, bias..., strides=k, dilations=d, pads=p, group=g, wide=true)
    always: true

  - name: conv-transpose-of-halves
    doc: The same, for a transposed conv.
    match: conv_transpose(x, cast(w, to=f32), bias..., strides=k, dilations=d, pads=p, group=g)
    when: *large_filter
    to: conv_transpose(x, w, bias..., strides=k, dilations=d, pads=p, group=g, wide=true)
    always: true

  - name: transpose-halves
    doc: A weight can be transposed before it is widened, which lets the rules above match.
    match: transpose(cast(w, to=f32), perm=p)
    when: *large_half
    to: cast(transpose(w, perm=p), to=f32)

  - name: gather-before-widening
    doc: Only the rows that are picked need be widened.
    match: gather(cast(w, to=f32), indices, axis=g)
    when: [*large_half, "bound(size(indices)) < shape(w)[g]"]
    to: cast(gather(w, indices, axis=g), to=f32)
    always: true
