# TensorFlow Lite's operators that move, pick or make elements. They need no arithmetic, so they take quantized tensors
# as they are. The importer writes these bodies out in the model.

- op: tflite_cast
  doc: The operand in another element type.
  inputs: [x]
  attributes:
    output_type: { type: dtype, doc: The result's element type. }
  body: if dtype(x) == output_type then identity(x) else cast(x, to=output_type)
  tflite: { name: CAST, quantized: true }

- op: tflite_rank
  doc: The number of the operand's axes, as an i32.
  inputs: [x]
  body: tensor(rank(x), i32)
  tflite: { name: RANK, quantized: true }

- op: tflite_zeros_like
  doc: Zeros of the operand's type.
  inputs: [x]
  body: expand(tensor(0, dtype(x)), shape=shape(x))
  tflite: { name: ZEROS_LIKE, quantized: true }

- op: tflite_fill
  doc: One element, repeated.
  inputs: [x]
  attributes:
    dims: { type: sizes, doc: The result's shape. }
  body: expand(reshape(x, shape=[]), shape=dims)
  tflite: { name: FILL, inputs: [dims, x], quantized: true }

- op: tflite_broadcast_to
  doc: The operand broadcast to a shape.
  inputs: [x]
  attributes:
    dims: { type: sizes, doc: The result's shape. }
  body: expand(x, shape=dims)
  tflite: { name: BROADCAST_TO, inputs: [x, dims], quantized: true }

- op: tflite_broadcast_args
  doc: The shape that two shapes broadcast to.
  inputs: [a, b]
  body: |
    axes = max(size(a), size(b))
    first = pad(a, pads=[axes - size(a), 0], value=1)
    where(equal(first, 1), pad(b, pads=[axes - size(b), 0], value=1), first)
  tflite: { name: BROADCAST_ARGS }

- op: tflite_tile
  doc: The operand repeated along each axis.
  inputs: [x]
  attributes:
    multiples: { type: sizes, doc: "How many times, for each axis." }
  body: tile(x, repeats=multiples)
  tflite: { name: TILE, inputs: [x, multiples], quantized: true }

- op: tflite_squeeze
  doc: The operand without some axes of extent 1.
  inputs: [x]
  attributes:
    squeeze_dims: { type: axes, default: [], doc: "The axes to remove. With none, it is all that can be." }
  body: if len(squeeze_dims) == 0 then squeeze(x) else squeeze(x, axes=squeeze_dims)
  tflite: { name: SQUEEZE, quantized: true }

- op: tflite_expand_dims
  doc: The operand with a new axis of extent 1.
  inputs: [x]
  attributes:
    axis: { type: int, doc: Where it lies in the result. }
  body: unsqueeze(x, axes=[axis])
  tflite: { name: EXPAND_DIMS, inputs: [x, axis], quantized: true }

- op: tflite_transpose
  doc: The operand with its axes in another order.
  inputs: [x]
  attributes:
    perm: { type: ints, doc: The operand's axis that each of the result's is. }
  body: transpose(x, perm=[if a < 0 then a + rank(x) else a for a in perm])
  tflite: { name: TRANSPOSE, inputs: [x, perm], quantized: true }

- op: tflite_reverse
  doc: The operand with some axes reversed.
  inputs: [x]
  attributes:
    axes: { type: axes, doc: The axes. }
  body: slice(x, starts=[-1 for _ in axes], ends=[-shape(x)[a] - 1 for a in axes], axes=axes, steps=[-1 for _ in axes])
  tflite: { name: REVERSE_V2, inputs: [x, axes], quantized: true }

- op: tflite_slice
  doc: A box of the operand.
  inputs: [x]
  attributes:
    begin: { type: sizes, doc: Its first index on each axis. }
    extents: { type: ints, doc: "Its extent on each axis, or -1 for all the rest." }
  require:
    - that: len(begin) == rank(x) and len(extents) == rank(x)
      otherwise: it needs a start and an extent for each axis
    - that: all([extents[a] >= -1 and begin[a] + max(extents[a], 0) <= shape(x)[a] for a in range(rank(x))])
      otherwise: the box must lie within the operand
  body: slice(x, starts=begin, ends=[if extents[a] < 0 then shape(x)[a] else begin[a] + extents[a] for a in range(rank(x))])
  tflite: { name: SLICE, inputs: [x, begin, extents], quantized: true }

- op: tflite_split
  doc: Equal parts of the operand along an axis, one for each result.
  inputs: [x]
  attributes:
    axis: { type: axis, doc: The axis. }
    num_splits: { type: size, doc: How many parts to make. }
  require:
    - { that: "num_splits > 0 and shape(x)[axis] % num_splits == 0", otherwise: the parts can't be equal }
  outputs: num_splits
  body: |
    length = shape(x)[axis] / num_splits
    slice(x, starts=[result * length], ends=[(result + 1) * length], axes=[axis])
  tflite: { name: SPLIT, inputs: [axis, x], quantized: true }

- op: tflite_split_v
  doc: Consecutive parts of the operand along an axis, one for each result.
  inputs: [x]
  attributes:
    axis: { type: axis, doc: The axis. }
    size_splits: { type: ints, doc: "The extent of each part. One may be -1, for whatever is left." }
    extents:
      type: sizes
      default: "[if n == -1 then shape(x)[axis] - sum(size_splits) - 1 else n for n in size_splits]"
      doc: The same, with the -1 worked out.
  require:
    - { that: "sum(extents) == shape(x)[axis]", otherwise: the parts don't add up to the axis }
  outputs: len(extents)
  body: slice(x, starts=[sum(extents[:result])], ends=[sum(extents[:result + 1])], axes=[axis])
  tflite: { name: SPLIT_V, inputs: [x, size_splits, axis], quantized: true }

- op: tflite_unpack
  doc: The operand at each index of an axis, one for each result.
  inputs: [x]
  attributes:
    axis: { type: axis, default: 0, doc: "The axis, which is dropped." }
  outputs: shape(x)[axis]
  body: squeeze(slice(x, starts=[result], ends=[result + 1], axes=[axis]), axes=[axis])
  tflite: { name: UNPACK, quantized: true }

- op: tflite_pad
  doc: The operand with a border of its zero point.
  inputs: [x]
  attributes:
    paddings: &paddings { type: sizes, doc: "The border before and after the first axis, then the second, and so on." }
    zero_point: &zero_point { type: int, default: 0, doc: The element that stands for 0. }
  body: tflite_pad_with(x, paddings=paddings, fill=zero_point)
  tflite: { name: PAD, inputs: [x, paddings], quantized: true }

- op: tflite_pad_with
  doc: The operand with a border of one number.
  inputs: [x]
  attributes:
    paddings: *paddings
    zero_point: *zero_point
    fill: { type: number, default: zero_point, doc: The number. }
  require:
    - { that: len(paddings) == 2 * rank(x), otherwise: it needs two borders for each axis }
  body: |
    axes = range(rank(x))
    pad(x, pads=[paddings[2 * a] for a in axes] + [paddings[2 * a + 1] for a in axes], value=fill)
  tflite: { name: PADV2, inputs: [x, paddings, fill], quantized: true }

- op: tflite_gather
  doc: A `gather`, where the operand and the indices may share some leading axes.
  inputs: [x, indices]
  attributes:
    axis: { type: axis, default: 0, doc: The axis. }
    batch_dims: { type: int, default: 0, doc: How many axes they share. A negative count is added to the indices' rank. }
    shared: { type: size, default: if batch_dims < 0 then batch_dims + rank(indices) else batch_dims, doc: That count. }
  require:
    - that: shared <= axis and shape(x)[:shared] == shape(indices)[:shared]
      otherwise: the shared axes must be alike, and come before `axis`
  body: |
    s = shape(x)
    batch = product(s[:shared])
    picks = product(shape(indices)[shared:])
    blocks = [batch, product(s[shared:axis]), s[axis], product(s[axis + 1:])]
    spread_out = expand(reshape(indices, shape=[batch, 1, picks, 1]), shape=blocks[:2] + [picks] + blocks[3:])
    if shared == 0 then gather(x, indices, axis=axis)
    else reshape(gather_elements(reshape(x, shape=blocks), spread_out, axis=2),
      shape=s[:axis] + shape(indices)[shared:] + s[axis + 1:])
  tflite: { name: GATHER, quantized: true }

- op: tflite_select
  doc: A `where`, whose condition may be a vector with one element for each index of the first axis.
  inputs: [condition, a, b]
  body: |
    is_by_row = rank(condition) == 1 and rank(a) > 1
    where(if is_by_row then unsqueeze(condition, axes=range(1, rank(a))) else condition, a, b)
  tflite: { name: SELECT, quantized: true }

- op: tflite_space_to_depth
  doc: Square blocks of the pixels of `x[N, H, W, C]` moved into the channels.
  inputs: [x]
  attributes: &block
    block_size: { type: size, doc: The side of a block. }
  require:
    - that: rank(x) == 4 and block_size > 0 and shape(x)[1] % block_size == 0 and shape(x)[2] % block_size == 0
      otherwise: it needs an image of 4 axes that is a whole number of blocks
  body: |
    s = shape(x)
    b = block_size
    blocks = transpose(reshape(x, shape=[s[0], s[1] / b, b, s[2] / b, b, s[3]]), perm=[0, 1, 3, 2, 4, 5])
    reshape(blocks, shape=[s[0], s[1] / b, s[2] / b, b * b * s[3]])
  tflite: { name: SPACE_TO_DEPTH, quantized: true }

- op: tflite_depth_to_space
  doc: The channels of `x[N, H, W, C]` moved into square blocks of pixels.
  inputs: [x]
  attributes: *block
  require:
    - that: rank(x) == 4 and block_size > 0 and shape(x)[3] % (block_size * block_size) == 0
      otherwise: it needs an image of 4 axes whose channels fill whole blocks
  body: |
    s = shape(x)
    b = block_size
    blocks = transpose(reshape(x, shape=s[:3] + [b, b, s[3] / (b * b)]), perm=[0, 1, 3, 2, 4, 5])
    reshape(blocks, shape=[s[0], s[1] * b, s[2] * b, s[3] / (b * b)])
  tflite: { name: DEPTH_TO_SPACE, quantized: true }

- op: tflite_space_to_batch
  doc: The operand padded, with each place in a block of the axes after the first as a batch of its own.
  inputs: [x]
  attributes:
    block: &sides { type: sizes, doc: The block's extent along each of those axes. }
    paddings: { type: sizes, doc: The border before and after each of them. }
    zero_point: *zero_point
  require:
    - that: len(block) < rank(x) and len(paddings) == 2 * len(block) and product(block) > 0
      otherwise: it needs two borders for each axis of the block
  body: |
    n = len(block)
    rest = shape(x)[n + 1:]
    padded = tflite_pad(x, paddings=[0, 0] + paddings + [0 for _ in rest + rest], zero_point=zero_point)
    counts = [int(shape(padded)[i + 1] / block[i]) for i in range(n)]
    pairs = [if i % 2 == 0 then counts[i / 2] else block[int(i / 2)] for i in range(2 * n)]
    blocks = reshape(padded, shape=shape(x)[:1] + pairs + [product(rest)])
    order = [2 * i + 2 for i in range(n)] + [0] + [2 * i + 1 for i in range(n + 1)]
    reshape(transpose(blocks, perm=order), shape=[shape(x)[0] * product(block)] + counts + rest)
  tflite: { name: SPACE_TO_BATCH_ND, inputs: [x, block, paddings], quantized: true }

- op: tflite_batch_to_space
  doc: The batches of the operand interleaved as blocks of the axes after the first, and then cropped.
  inputs: [x]
  attributes:
    block: *sides
    crops: { type: sizes, doc: What is cut before and after each of them. }
  require:
    - that: len(block) < rank(x) and len(crops) == 2 * len(block) and product(block) > 0
      otherwise: it needs two crops for each axis of the block
  body: |
    n = len(block)
    s = shape(x)
    batch = int(s[0] / product(block))
    blocks = reshape(x, shape=block + [batch] + s[1:n + 1] + [product(s[n + 1:])])
    order = [n] + [if i % 2 == 0 then n + 1 + i / 2 else int(i / 2) for i in range(2 * n)] + [2 * n + 1]
    extents = [s[i + 1] * block[i] for i in range(n)]
    whole = reshape(transpose(blocks, perm=order), shape=[batch] + extents + s[n + 1:])
    slice(whole, starts=[crops[2 * i] for i in range(n)], ends=[extents[i] - crops[2 * i + 1] for i in range(n)],
      axes=range(1, n + 1))
  tflite: { name: BATCH_TO_SPACE_ND, inputs: [x, block, crops], quantized: true }
