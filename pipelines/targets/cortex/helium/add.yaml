op: helium_add
doc: "`fixed_add` of two i8 tensors of one shape, with a headroom of 20 bits and factors below 1."
inputs: [a, b]
attributes:
  a_zero: { type: int, default: 0, doc: The zero point of `a`. }
  b_zero: { type: int, default: 0, doc: The zero point of `b`. }
  a_multiplier: { type: int, doc: The multiplier that takes `a` to the common scale. }
  a_shift: { type: int, doc: Its shift. }
  b_multiplier: { type: int, doc: The multiplier that takes `b` to the common scale. }
  b_shift: { type: int, doc: Its shift. }
  multiplier: { type: int, doc: The multiplier that gives the result's scale. }
  shift: { type: int, doc: Its shift. }
  zero: { type: int, default: 0, doc: The result's zero point. }
  low: { type: int, default: -128, doc: The least result. }
  high: { type: int, default: 127, doc: The greatest result. }
require:
  - { that: dtype(a) == i8 and dtype(b) == i8 and shape(a) == shape(b), otherwise: it takes two i8 tensors of one shape }
  - that: -31 <= min(a_shift, b_shift, shift) and max(a_shift, b_shift, shift) <= 0
    otherwise: the shifts must be from -31 to 0
  - that: -128 <= min(a_zero, b_zero, zero, low) and low <= high and max(a_zero, b_zero, zero, high) <= 127
    otherwise: the zero points and the bounds must be bytes
body: >-
  fixed_add(a, b, a_zero=a_zero, b_zero=b_zero, a_multiplier=a_multiplier, a_shift=a_shift,
  b_multiplier=b_multiplier, b_shift=b_shift, multiplier=multiplier, shift=shift, zero=zero, low=low, high=high)
variants: [{ over: a }, { over: b }]
kernel:
  cost: 20 + 3.5 * size(out) + 100 * (size(out) % 8)
  c:
    file: ./add.c
    function: helium_add
    arguments: [a, b, out, size(out), a_zero, a_multiplier, a_shift, b_zero, b_multiplier, b_shift,
                multiplier, shift, zero, low, high]
