- op: gate
  doc: The first operand, scaled by the sigmoid of the second.
  inputs: [a, b]
  body: mul(a, sigmoid(b))

- op: sort
  doc: An opaque op that can work in place.
  inputs: [x]
  results:
    - { dtype: dtype(x), shape: shape(x) }
  variants:
    - { over: x }

- op: remap
  doc: An opaque op that is a view, unless it is asked to change the layout.
  inputs: [x]
  attributes:
    same_layout: { type: bool, default: true }
  results:
    - { dtype: dtype(x), shape: shape(x) }
  variants:
    - { view: x, when: same_layout }

- op: log_tensor
  doc: An opaque op that has only a side effect.
  inputs: [x]
  results: []
  effects: true
