doc: Activations that exporters spell out, as one op each.
engine: rewrite
rules:
  - name: swish
    doc: The definition of swish, which is also called SiLU.
    match: ["mul(x, sigmoid(x))", "mul(sigmoid(x), x)"]
    to: swish(x)

  - name: hard-swish
    doc: The definition of hard swish.
    match: ["mul(x, hard_sigmoid(x, alpha=a, beta=b))", "mul(hard_sigmoid(x, alpha=a, beta=b), x)"]
    when: near(a, 1 / 6) and b == 0.5
    to: hard_swish(x)
    rounding: true

  - name: gelu
    doc: The exact GELU, in the two orders that exporters multiply it in.
    match:
      - mul(mul(x, add(erf(div(x, 1.4142135623730951)), 1)), 0.5)
      - mul(mul(x, 0.5), add(erf(div(x, 1.4142135623730951)), 1))
    to: gelu(x)
    rounding: true

  - name: gelu-tanh
    doc: The approximation of GELU by tanh.
    match: mul(mul(x, 0.5), add(tanh(mul(add(x, mul(pow(x, 3), 0.044715)), 0.7978845608028654)), 1))
    to: gelu(x, approximate="tanh")
    rounding: true
