# A pass: an engine, and its rules. `tuck check passes/algebra.yaml` tests that they are sound.
doc: This project's rewrites.
engine: rewrite
rules:
  - name: sub-neg
    doc: Subtracting a negation is adding.
    match: sub(a, neg(b)) # A bare name is a variable.
    to: add(a, b)
