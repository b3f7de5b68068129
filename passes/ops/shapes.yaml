# Ops that rearrange or select elements. Most are only views.

- op: flatten
  doc: The operand as a matrix.
  inputs: [x]
  attributes:
    axis: { type: int, default: 1, doc: "The axes before this one make the rows, and the rest the columns." }
  require:
    - { that: abs(axis) <= rank(x), otherwise: "`axis` is beyond the operand's rank" }
  body: reshape(x, shape=[product(shape(x)[:axis]), product(shape(x)[axis:])])
  onnx: { name: Flatten }

- op: squeeze
  doc: The operand without some axes of extent 1.
  inputs: [x]
  attributes:
    axes: { type: axes, default: "[a for a in range(rank(x)) if shape(x)[a] == 1]", doc: The axes to remove. }
  require:
    - { that: "all([shape(x)[a] == 1 for a in axes])", otherwise: only an axis of extent 1 can be removed }
  body: reshape(x, shape=[shape(x)[a] for a in range(rank(x)) if not(a in axes)])
  onnx: { name: Squeeze, inputs: [x, axes] }

- op: unsqueeze
  doc: The operand with new axes of extent 1.
  inputs: [x]
  attributes:
    axes: { type: ints, doc: Where the new axes lie in the result. A negative one counts from its end. }
  require:
    - that: all([-a <= rank(x) + len(axes) and a < rank(x) + len(axes) for a in axes])
      otherwise: an axis is beyond the result's rank
    - that: all([len([b for b in axes if (a - b) % (rank(x) + len(axes)) == 0]) == 1 for a in axes])
      otherwise: an axis is named twice
  body: |
    total = rank(x) + len(axes)
    new = [a % total for a in axes]
    old = [a for a in range(total) if not(a in new)]
    reshape(x, shape=[if a in new then 1 else shape(x)[position(old, a)] for a in range(total)])
  onnx: { name: Unsqueeze, inputs: [x, axes] }

- op: split
  doc: Consecutive parts of the operand along an axis, one for each result.
  inputs: [x]
  attributes:
    axis: { type: axis, default: 0, doc: The axis. }
    num_outputs: { type: size, default: 1, doc: How many equal parts to make. The last may be smaller. }
    split:
      type: sizes
      default: >-
        [min(int((shape(x)[axis] + num_outputs - 1) / num_outputs),
        max(0, shape(x)[axis] - i * int((shape(x)[axis] + num_outputs - 1) / num_outputs)))
        for i in range(num_outputs)]
      doc: The extent of each part, in place of `num_outputs`.
  require:
    - { that: "sum(split) == shape(x)[axis]", otherwise: the parts don't add up to the axis }
  outputs: len(split)
  body: slice(x, starts=[sum(split[:result])], ends=[sum(split[:result + 1])], axes=[axis])
  onnx: { name: Split, inputs: [x, split] }

- op: tile
  doc: The operand repeated along each axis.
  inputs: [x]
  attributes:
    repeats: { type: sizes, doc: "How many times, for each axis." }
  require:
    - { that: len(repeats) == rank(x), otherwise: "`repeats` needs one entry for each axis" }
  body: |
    pairs = range(2 * rank(x))
    once = reshape(x, shape=[if i % 2 == 0 then 1 else shape(x)[int(i / 2)] for i in pairs])
    repeated = expand(once, shape=[if i % 2 == 0 then repeats[i / 2] else 1 for i in pairs])
    reshape(repeated, shape=[repeats[a] * shape(x)[a] for a in range(rank(x))])
  onnx: { name: Tile, inputs: [x, repeats] }

- op: depth_to_space
  doc: The channels of `x[N, C, H, W]` moved into square blocks of pixels.
  inputs: [x]
  attributes: &blocks
    blocksize: { type: size, doc: The side of a block. }
    mode:
      type: text
      one_of: [DCR, CRD]
      default: DCR
      doc: Whether a pixel's place in its block varies more slowly than its channel (`DCR`), or more quickly.
  require:
    - that: rank(x) == 4 and blocksize > 0 and shape(x)[1] % (blocksize * blocksize) == 0
      otherwise: it needs four axes, and channels that fill whole blocks
  body: |
    s = shape(x)
    b = blocksize
    depth = s[1] / (b * b)
    blocks = if mode == "DCR"
      then transpose(reshape(x, shape=[s[0], b, b, depth] + s[2:]), perm=[0, 3, 4, 1, 5, 2])
      else transpose(reshape(x, shape=[s[0], depth, b, b] + s[2:]), perm=[0, 1, 4, 2, 5, 3])
    reshape(blocks, shape=[s[0], depth, s[2] * b, s[3] * b])
  onnx: { name: DepthToSpace }

- op: space_to_depth
  doc: Square blocks of the pixels of `x[N, C, H, W]` moved into the channels. It undoes `depth_to_space`.
  inputs: [x]
  attributes: *blocks
  require:
    - that: rank(x) == 4 and blocksize > 0 and all([extent % blocksize == 0 for extent in shape(x)[2:]])
      otherwise: it needs four axes, and a height and width that `blocksize` divides
  body: |
    s = shape(x)
    b = blocksize
    blocks = reshape(x, shape=[s[0], s[1], s[2] / b, b, s[3] / b, b])
    moved = transpose(blocks, perm=if mode == "DCR" then [0, 3, 5, 1, 2, 4] else [0, 1, 3, 5, 2, 4])
    reshape(moved, shape=[s[0], s[1] * b * b, s[2] / b, s[3] / b])
  onnx: { name: SpaceToDepth }

- op: center_crop_pad
  doc: The operand cropped, or padded with zeros, about its centre.
  inputs: [x]
  attributes:
    shape: { type: sizes, doc: The result's extent on each of `axes`. }
    axes: { type: axes, default: range(rank(x)), doc: The axes that change. }
  require:
    - { that: len(shape) == len(axes), otherwise: "`shape` needs one entry for each of `axes`" }
  body: |
    every = range(rank(x))
    wanted = [if a in axes then shape[position(axes, a)] else shape(x)[a] for a in every]
    starts = [max(0, int((shape(x)[a] - wanted[a]) / 2)) for a in every]
    cropped = slice(x, starts=starts, ends=[starts[a] + wanted[a] for a in every])
    missing = [wanted[a] - shape(cropped)[a] for a in every]
    pad(cropped, pads=[int(n / 2) for n in missing] + [n - int(n / 2) for n in missing])
  onnx: { name: CenterCropPad, inputs: [x, shape] }

- op: iota
  doc: The i64 indices along one axis of the operand, with extent 1 on its other axes. It reads only the shape.
  inputs: [x]
  attributes:
    axis: { type: axis, doc: The axis. }
  body: |
    extent = shape(x)[axis]
    all = tensor(range(bound(extent)), i64)
    indices = if is_bounded(extent) then slice(all, starts=[0], ends=[extent]) else all
    reshape(indices, shape=[if a == axis then extent else 1 for a in range(rank(x))])

- op: trilu
  doc: The upper or lower triangle of each matrix, with zeros elsewhere.
  inputs: [x]
  attributes:
    k: { type: int, default: 0, doc: "The last diagonal that is kept: 0 is the main one, and 1 is the next above." }
    upper: { type: bool, default: true, doc: Whether to keep the upper triangle. }
  require:
    - { that: rank(x) >= 2, otherwise: it works on matrices }
  body: |
    diagonal = sub(iota(x, axis=-1), iota(x, axis=-2))
    where(if upper then greater_or_equal(diagonal, k) else less_or_equal(diagonal, k), x, tensor(0, dtype(x)))
  onnx: { name: Trilu, inputs: [x, k] }

- op: eye_like
  doc: A matrix of the operand's shape, with ones on a diagonal and zeros elsewhere.
  inputs: [x]
  attributes:
    k: { type: int, default: 0, doc: "The diagonal: 0 is the main one, and 1 is the next above." }
    dtype: { type: dtype, default: dtype(x), doc: The result's element type. }
  require:
    - { that: rank(x) == 2, otherwise: it works on a matrix }
  body: cast(equal(sub(iota(x, axis=1), iota(x, axis=0)), k), to=dtype)
  onnx: { name: EyeLike }

- op: one_hot
  doc: Along a new axis, `values[1]` at each index and `values[0]` elsewhere. A negative index counts from the end.
  inputs: [indices, values]
  attributes:
    depth: { type: size, doc: The extent of the new axis. }
    axis: { type: int, default: -1, doc: Where it lies in the result. }
  require:
    - { that: "shape(values) == [2]", otherwise: "`values` must hold the value for off, then the one for on" }
  body: |
    index = unsqueeze(cast(indices, to=i64), axes=[axis])
    classes = reshape(tensor(range(depth), i64), shape=[depth] + [1 for _ in shape(index)[axis:][1:]])
    is_on = equal(where(less(index, 0), add(index, depth), index), classes)
    where(is_on, slice(values, starts=[1], ends=[2]), slice(values, starts=[0], ends=[1]))
  onnx: { name: OneHot, inputs: [indices, depth, values] }

- op: reverse_sequence
  doc: The operand with the first `lengths[i]` steps of each sequence `i` reversed.
  inputs: [x, lengths]
  attributes:
    batch_axis: { type: axis, default: 1, doc: The axis that tells the sequences apart. }
    time_axis: { type: axis, default: 0, doc: The axis that each runs along. }
  body: |
    step = iota(x, axis=time_axis)
    length = reshape(lengths, shape=shape(iota(x, axis=batch_axis)))
    source = where(less(step, length), sub(sub(length, 1), step), step)
    gather_elements(x, expand(source, shape=shape(x)), axis=time_axis)
  onnx: { name: ReverseSequence, inputs: [x, lengths] }
