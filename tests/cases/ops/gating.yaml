doc: Introduces `gate`.
engine: rewrite
rules:
  - name: gate
    match: mul(a, sigmoid(b))
    to: gate(a, b)
