op: cortex_add
doc: "`fixed_add` of two i8 tensors of one shape, each of which has a factor below 1."
inputs: [a, b]
attributes:
  a_zero: { type: int, default: 0, doc: The zero point of `a`. }
  b_zero: { type: int, default: 0, doc: The zero point of `b`. }
  headroom: { type: size, default: 20, doc: How many bits each operand is shifted left before it is rescaled. }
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
  - that: 1 <= headroom and headroom <= 20 and -31 <= min(a_shift, b_shift) and max(a_shift, b_shift) <= 0
    otherwise: the headroom must be from 1 to 20, and the operands' shifts from -31 to 0
  - that: -128 <= min(a_zero, b_zero, zero, low) and low <= high and max(a_zero, b_zero, zero, high) <= 127
    otherwise: the zero points and the bounds must be bytes
body: >-
  fixed_add(a, b, a_zero=a_zero, b_zero=b_zero, headroom=headroom, a_multiplier=a_multiplier, a_shift=a_shift,
  b_multiplier=b_multiplier, b_shift=b_shift, multiplier=multiplier, shift=shift, zero=zero, low=low, high=high)
variants: [{ over: a }, { over: b }]
kernel:
  cost: 20 + 17.5 * size(out)
  c:
    file: ./add.c
    function: cortex_add
    arguments: [a, b, out, size(out), headroom, a_zero, a_multiplier, a_shift, b_zero, b_multiplier, b_shift,
                multiplier, shift, zero, low, high]
