- op: mystery
  doc: An opaque op without a gradient.
  inputs: [x]
  results:
    - { dtype: dtype(x), shape: shape(x) }

- op: rotate
  doc: An opaque op whose gradient is itself, run backwards.
  inputs: [x]
  attributes:
    angle: { type: float }
  results:
    - { dtype: dtype(x), shape: shape(x) }
  gradient:
    x: rotate(grad, angle=-angle)
