- op: wants
  doc: Asks for its operand in equal runs on these tiles.
  inputs: [x]
  attributes:
    tiles: { type: sizes }
    priority: { type: int, default: 0 }
  body: neg(x)
  variants: []
  layouts:
    wants:
      - { input: x, priority: priority, layout: { tiles: tiles } }

- op: wants_after
  doc: The same, once another tensor has its layout.
  inputs: [x, other]
  attributes:
    tiles: { type: sizes }
  results:
    - { dtype: dtype(x), shape: shape(x) }
  layouts:
    wants:
      - { input: x, needs: [other], layout: { tiles: tiles } }

- op: wants_columns
  doc: Asks for a matrix stored column by column on two tiles, each padded to a multiple of 4.
  inputs: [x]
  body: neg(x)
  variants: []
  layouts:
    wants:
      - { input: x, layout: { order: [1, 0], tiles: [0, 1], pad_to: 4 } }

- op: placed
  doc: Puts its result in equal runs on these tiles.
  inputs: [x]
  attributes:
    tiles: { type: sizes }
  body: neg(x)
  layouts:
    result:
      - { layout: { tiles: tiles } }
