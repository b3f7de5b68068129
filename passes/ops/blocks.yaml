# Weights of 4 or 8 bits, on their way to a `block_matmul` or a gather. `rules/blocks` takes them there.

- op: unpack_nibbles
  doc: Each byte of the last axis as two 4-bit integers of the same sign, the low half first.
  inputs: [x]
  attributes:
    count: { type: size, default: "2 * shape(x)[-1]", doc: "The extent of the result's last axis, which may leave out the last half." }
  require:
    - { that: "dtype(x) in [u8, i8] and rank(x) >= 1", otherwise: it needs an axis of u8 or i8 }
    - { that: "int((count + 1) / 2) == shape(x)[-1]", otherwise: the last axis needs one byte for every two of `count` }
  body: |
    at_top = shift_left(reshape(x, shape=shape(x) + [1]), tensor([4, 0], dtype(x)))
    all = reshape(shift_right(at_top, 4), shape=shape(x)[:-1] + [2 * shape(x)[-1]])
    if count % 2 == 0 then all else slice(all, starts=[0], ends=[count], axes=[-1])

- op: transpose_codes
  doc: >-
    The transpose of a matrix of 8-bit codes, or of 4-bit ones that are packed along its rows. Unlike a `transpose` it
    is never a view, so a weight is reordered once, when it is loaded. A row of an odd length ends in a 0.
  inputs: [x]
  attributes:
    bits: { type: size, default: 8, doc: "The bits of a code: 4 or 8." }
  require:
    - { that: "dtype(x) in [u8, i8] and rank(x) == 2 and size(x) > 0", otherwise: it needs a matrix of u8 or i8 }
    - { that: "bits in [4, 8]", otherwise: "`bits` must be 4 or 8" }
  # Each byte of the result takes its halves from two rows. One kernel does that, so nothing larger is made on the way.
  body: |
    rows = shape(x)[0]
    even = if rows % 2 == 0 then x else pad(x, pads=[0, 0, 1, 0])
    pairs = transpose(reshape(even, shape=[int((rows + 1) / 2), 2, shape(x)[1]]), perm=[2, 1, 0])
    shifts = reshape(tensor([0, 4], dtype(x)), shape=[2, 1])
    low = bitwise_and(shift_right(slice(pairs, starts=[0], ends=[1], axes=[1]), shifts), 15)
    high = shift_left(shift_right(slice(pairs, starts=[1], ends=[2], axes=[1]), shifts), 4)
    if bits == 8 then bitwise_or(transpose(x), 0)
    else reshape(bitwise_or(low, high), shape=[2 * shape(x)[1], int((rows + 1) / 2)])

- op: repeat_blocks
  doc: Each element of an axis, repeated for a whole block.
  inputs: [x]
  attributes:
    axis: { type: axis, doc: The axis that has an element for each block. }
    block_size: { type: size, doc: How many times each is repeated. }
    length: { type: size, doc: "The extent of the result's axis, which may end within the last block." }
  require:
    - that: block_size > 0 and int((length + block_size - 1) / block_size) == shape(x)[axis]
      otherwise: the axis needs one element for each block
  body: |
    before = shape(x)[:axis]
    after = shape(x)[axis + 1:]
    blocks = shape(x)[axis]
    each = min(block_size, length)
    repeated = expand(reshape(x, shape=before + [blocks, 1] + after), shape=before + [blocks, each] + after)
    whole = reshape(repeated, shape=before + [blocks * each] + after)
    if blocks * each == length then whole else slice(whole, starts=[0], ends=[length], axes=[axis])

- op: spread_gathered
  doc: A quantization parameter of a table, as f32 in a shape that broadcasts against a gather from that table.
  inputs: [parameter, indices]
  attributes:
    table: { type: sizes, doc: The table's shape. }
    gather_axis: { type: size, doc: The axis of the table that the indices pick from. }
    axis: { type: size, doc: The axis of the table that the parameters run along. }
    block_size: { type: size, doc: "How many neighbours along it share a parameter, or 0 if the parameters are a vector." }
  body: |
    moved = if axis < gather_axis then axis else axis + rank(indices) - 1
    ones = [1 for _ in range(len(table) + rank(indices) - 2 - moved)]
    picked = if size(parameter) == 1 then reshape(parameter, shape=[])
      else if block_size > 0 and axis == gather_axis
      then gather(parameter, div(mod(cast(indices, to=i64), table[axis]), block_size), axis=axis)
      else if block_size > 0
      then repeat_blocks(gather(parameter, indices, axis=gather_axis), axis=moved, block_size=block_size, length=table[axis])
      else if axis == gather_axis then reshape(gather(reshape(parameter, shape=[-1]), indices), shape=shape(indices) + ones)
      else reshape(parameter, shape=[table[axis]] + ones)
    if dtype(picked) == f32 then picked else cast(picked, to=f32)
