doc: Identities of elementwise ops.
engine: rewrite
rules:
  - name: constant-last-add
    doc: Addition commutes. With weights and constants on the right, other patterns need only one order.
    match: add(c, x)
    when: is_static(c) and not is_static(x)
    to: add(x, c)

  - name: constant-last-mul
    doc: Multiplication commutes.
    match: mul(c, x)
    when: is_static(c) and not is_static(x)
    to: mul(x, c)

  - name: by-one
    doc: Scaling by one, or raising to it, changes nothing.
    match: ["mul(x, 1)", "div(x, 1)", "pow(x, 1)"]
    to: x

  - name: by-zero
    doc: Adding zero changes no integer. Among floats it turns -0 into 0, which `div` and `atan2` tell apart.
    match: ["add(x, 0)", "sub(x, 0)"]
    when: not is_float(x)
    to: x

  - name: square
    doc: A product is rounded once, as the power is, and is far quicker.
    match: pow(x, 2)
    to: mul(x, x)

  - name: double-negation
    doc: Negation undoes itself, even for the least integer.
    match: ["neg(neg(x))", "not(not(x))"]
    to: x

  - name: relu-twice
    doc: A relu's result is not negative.
    match: relu(relu(x))
    to: relu(x)

  - name: same-cast
    doc: A cast to the same type is no cast.
    match: cast(x, to=t)
    when: dtype(x) == t
    to: x

  - name: two-scales
    doc: Two constant factors are one, as long as their product is far from overflow and underflow.
    match: mul(mul(x, a), b)
    when:
      - dtype(x) in [f32, f64]
      - is_constant(a) and is_constant(b) and size(a) == 1 and size(b) == 1
      - 1e-30 < abs(value(a) * value(b)) and abs(value(a) * value(b)) < 1e30
    to: mul(x, mul(a, b))
    rounding: true
