# Ops that read or write an image at positions that they work out. None has a loop: the taps are an axis.

- op: unravel
  doc: Each row-major position as an index into `shape`, along a new last axis.
  inputs: [positions]
  attributes:
    shape: { type: sizes, doc: The extents that the positions count through. }
  require:
    - { that: is_integer(positions), otherwise: positions are integers }
  body: |
    strides = tensor([product(shape[a + 1:]) for a in range(len(shape))], dtype(positions))
    mod(div(unsqueeze(positions, axes=[-1]), strides), tensor(shape, dtype(positions)))

- op: ravel
  doc: The row-major position in `shape` of each index along the last axis. It undoes `unravel`.
  inputs: [indices]
  attributes:
    shape: { type: sizes, doc: The extents that the positions count through. }
  require:
    - that: is_integer(indices) and shape(indices)[-1:] == [len(shape)]
      otherwise: the last axis needs one integer for each extent
  body: |
    strides = tensor([product(shape[a + 1:]) for a in range(len(shape))], dtype(indices))
    reduce_sum(mul(indices, strides), axes=[-1], keepdims=false)

- op: window_taps
  doc: The index of each tap of each sliding window over `x[N, C, …]`, as `i64[taps, windows, axes]`. It reads only the shape.
  inputs: [x]
  attributes:
    kernel_shape: &kernel_shape { type: sizes, doc: The window's extent along each spatial axis. }
    strides: &strides { type: sizes, default: "[1 for _ in kernel_shape]", doc: The step along each spatial axis. }
    dilations: &dilations { type: sizes, default: "[1 for _ in kernel_shape]", doc: The spacing of the window's taps. }
    pads: &pads
      type: sizes
      default: "[0 for _ in kernel_shape + kernel_shape]"
      doc: The padding before each spatial axis, then after each.
    ceil_mode: &ceil_mode { type: bool, default: false, doc: Whether a last window that overhangs the padding counts. }
  body: |
    windows = shape(max_pool(x, kernel_shape=kernel_shape, strides=strides, dilations=dilations, pads=pads,
      ceil_mode=ceil_mode))[2:]
    corners = mul(unravel(tensor(range(product(windows)), i64), shape=windows), tensor(strides, i64))
    taps = mul(unravel(tensor(range(product(kernel_shape)), i64), shape=kernel_shape), tensor(dilations, i64))
    add(unsqueeze(sub(taps, tensor(pads[:len(windows)], i64)), axes=[1]), corners)

- op: max_pool_indices
  doc: Where in all of `x[N, C, …]` the first greatest element of each window of `max_pool` lies, as an i64 position.
  inputs: [x]
  attributes:
    kernel_shape: *kernel_shape
    strides: *strides
    dilations: *dilations
    pads: *pads
    ceil_mode: *ceil_mode
    storage_order: { type: bool, default: false, doc: "Whether the first spatial axis varies fastest, not the last." }
  body: |
    extents = shape(x)[2:]
    planes = product(shape(x)[:2])
    pooled = max_pool(x, kernel_shape=kernel_shape, strides=strides, dilations=dilations, pads=pads, ceil_mode=ceil_mode)
    taps = window_taps(x, kernel_shape=kernel_shape, strides=strides, dilations=dilations, pads=pads, ceil_mode=ceil_mode)
    held = clip(taps, 0, tensor([n - 1 for n in extents], i64))
    at = ravel(held, shape=extents)
    values = gather(reshape(x, shape=[planes, product(extents)]), at, axis=1)
    is_best = or(equal(values, reshape(pooled, shape=[planes, 1, shape(at)[1]])), not(equal(values, values)))
    is_inside = reduce_min(equal(taps, held), axes=[2], keepdims=false)
    first = reduce_min(where(and(is_best, is_inside), at, product(extents)), axes=[1], keepdims=false)
    backward = slice(unravel(first, shape=extents), starts=[-1], ends=[-len(extents) - 1], axes=[2], steps=[-1])
    within = if storage_order then ravel(backward, shape=reversed(extents)) else first
    reshape(add(within, mul(iota(first, axis=0), product(extents))), shape=shape(pooled))

- op: max_unpool
  doc: Zeros, with each element of `x[N, C, …]` at the row-major position that `indices` gives it.
  inputs: [x, indices]
  attributes:
    kernel_shape: *kernel_shape
    strides: *strides
    pads: *pads
    output_shape:
      type: sizes
      default: >-
        shape(x)[:2] + [max(0, (shape(x)[i + 2] - 1) * strides[i] + kernel_shape[i] - pads[i]
        - pads[i + len(kernel_shape)]) for i in range(len(kernel_shape))]
      doc: The result's shape.
  require:
    - that: shape(indices) == shape(x) and len(output_shape) == rank(x)
      otherwise: the indices need the operand's shape, and the result its rank
  body: |
    zeros = expand(tensor(0, dtype(x)), shape=[product(output_shape)])
    reshape(scatter_elements(zeros, reshape(indices, shape=[size(x)]), reshape(x, shape=[size(x)])), shape=output_shape)
  onnx: { name: MaxUnpool, inputs: [x, indices, output_shape] }

- op: col2im
  doc: The image `[N, C, …]` that is the sum of the sliding blocks in `x[N, C * taps, windows]`.
  inputs: [x]
  attributes:
    image_shape: { type: sizes, doc: The image's extent along each spatial axis. }
    kernel_shape: *kernel_shape
    strides: *strides
    dilations: *dilations
    pads: *pads
  require:
    - that: rank(x) == 3 and product(kernel_shape) > 0 and shape(x)[1] % product(kernel_shape) == 0
      otherwise: it needs three axes, of which the second holds whole blocks
    - { that: len(pads) == 2 * len(image_shape), otherwise: "`pads` needs two entries for each axis of the image" }
  body: |
    d = len(image_shape)
    outer = [shape(x)[0], shape(x)[1] / product(kernel_shape)]
    padded = [pads[i] + image_shape[i] + pads[i + d] for i in range(d)]
    zeros = expand(tensor(0, dtype(x)), shape=outer + padded)
    at = ravel(window_taps(zeros, kernel_shape=kernel_shape, strides=strides, dilations=dilations), shape=padded)
    blocks = reshape(x, shape=outer + [size(at)])
    sums = scatter_elements(reshape(zeros, shape=outer + [product(padded)]),
      expand(reshape(at, shape=[size(at)]), shape=shape(blocks)), blocks, axis=2, reduction="add")
    slice(reshape(sums, shape=shape(zeros)), starts=pads[:d], ends=[pads[i] + image_shape[i] for i in range(d)],
      axes=range(2, d + 2))
  onnx: { name: Col2Im, inputs: [x, image_shape, kernel_shape] }

- op: interpolate
  doc: >-
    `x[N, C, …]` at `positions[M, P, axes]`, which count pixels along its spatial axes, as `[M, C, P]`.
    Row `i` of the positions reads image `images[i]`, or else image `i`.
  inputs: [x, positions, images?]
  attributes:
    mode: &mode { type: text, one_of: [nearest, linear, cubic], default: linear, doc: How to interpolate. }
    padding_mode: &padding_mode
      type: text
      one_of: [zeros, border, reflection]
      default: zeros
      doc: What lies outside the image.
    align_corners: &align_corners
      type: bool
      default: false
      doc: Whether the image ends at the centres of its outer pixels, and not at their edges.
    by: { type: text, one_of: [sum, max], default: sum, doc: How the weighted taps are combined. }
  require:
    - that: rank(x) >= 3 and rank(positions) == 3 and shape(positions)[2] == rank(x) - 2
      otherwise: each position needs one coordinate for each spatial axis
    - that: "if given(images) then shape(images) == shape(positions)[:1] else shape(x)[0] == shape(positions)[0]"
      otherwise: each row of positions needs one image
    - { that: 'is_float(x) or mode == "nearest"', otherwise: only floats are interpolated }
  body: |
    extents = shape(x)[2:]
    real = dtype(positions)
    last = tensor([n - 1 for n in extents], real)
    widths = [if mode == "nearest" then 1 else if mode == "linear" then 2 else 4 for _ in extents]
    at = unsqueeze(if padding_mode == "reflection" then positions else clip(positions, -3, add(last, 3)), axes=[1])
    first = if mode == "nearest" then round(at) else if mode == "linear" then floor(at) else sub(floor(at), 1)
    steps = unravel(tensor(range(product(widths)), i64), shape=widths)
    taps = add(first, cast(unsqueeze(steps, axes=[1]), to=real))

    edge = if align_corners then 0 else -0.5
    span = tensor([if align_corners then max(1, n - 1) else n for n in extents], real)
    mirrored = sub(add(span, edge), abs(sub(mod(sub(taps, edge), mul(span, 2)), span)))
    held = clip(if padding_mode == "reflection" then mirrored else taps, 0, last)
    image = if given(images) then cast(images, to=i64) else iota(positions, axis=0)
    start = mul(reshape(image, shape=[shape(positions)[0], 1, 1]), product(extents))
    planes = transpose(reshape(x, shape=shape(x)[:2] + [product(extents)]), perm=[1, 0, 2])
    read = gather(reshape(planes, shape=[shape(x)[1], shape(x)[0] * product(extents)]),
      add(ravel(cast(held, to=i64), shape=extents), start), axis=1)
    values = if padding_mode == "zeros"
      then where(reduce_min(equal(taps, held), axes=[3], keepdims=false), read, tensor(0, dtype(x)))
      else read

    far = abs(sub(at, taps))
    shares = if mode == "linear" then sub(1, far)
      else where(less(far, 1), add(mul(mul(sub(mul(far, 1.25), 2.25), far), far), 1),
        mul(sub(mul(add(mul(sub(far, 5), far), 8), far), 4), -0.75))
    y = if mode == "nearest" then values
      else reduce(mul(cast(values, to=real), reduce_prod(shares, axes=[3], keepdims=false)), by=by, axes=[2])
    transpose(squeeze(cast(y, to=dtype(x)), axes=[2]), perm=[1, 0, 2])

- op: grid_sample
  doc: "`x[N, C, …]` at the points of `grid[N, …, axes]`, which run from -1 to 1 and name the last axis first."
  inputs: [x, grid]
  attributes: { mode: *mode, padding_mode: *padding_mode, align_corners: *align_corners }
  require:
    - that: rank(x) >= 3 and rank(grid) == rank(x) and shape(grid)[-1] == rank(x) - 2 and is_float(grid)
      otherwise: the grid needs the operand's rank, and one float for each spatial axis
  body: |
    d = rank(x) - 2
    real = if f64 in [dtype(x), dtype(grid)] then f64 else f32
    points = reshape(cast(grid, to=real), shape=[shape(grid)[0], product(shape(grid)[1:-1]), d])
    ordered = add(slice(points, starts=[-1], ends=[-d - 1], axes=[2], steps=[-1]), 1)
    extents = tensor(shape(x)[2:], real)
    positions = if align_corners then mul(mul(ordered, 0.5), sub(extents, 1)) else mul(sub(mul(ordered, extents), 1), 0.5)
    y = interpolate(x, positions, mode=mode, padding_mode=padding_mode, align_corners=align_corners)
    reshape(y, shape=shape(x)[:2] + shape(grid)[1:-1])
  onnx: { name: GridSample }

- op: affine_grid
  doc: The grid for `grid_sample` that the matrices `theta[N, axes, axes + 1]` map an image's own grid to.
  inputs: [theta]
  attributes:
    size: { type: sizes, doc: "The image's shape, `[N, C, …]`." }
    align_corners: *align_corners
  require:
    - that: len(size) >= 3 and shape(theta) == [size[0], len(size) - 2, len(size) - 1]
      otherwise: it needs one matrix for each image, with a row for each spatial axis and one column more
    - { that: "not(align_corners and 1 in size[2:])", otherwise: an axis of one pixel has no two corners to align }
  body: |
    extents = size[2:]
    d = len(extents)
    index = cast(unravel(tensor(range(product(extents)), i64), shape=extents), to=f64)
    unit = if align_corners then div(mul(index, 2), tensor([n - 1 for n in extents], f64))
      else div(add(mul(index, 2), 1), tensor(extents, f64))
    points = pad(slice(sub(unit, 1), starts=[-1], ends=[-d - 1], axes=[1], steps=[-1]), pads=[0, 0, 0, 1], value=1)
    reshape(matmul(cast(points, to=dtype(theta)), transpose(theta, perm=[0, 2, 1])), shape=size[:1] + extents + [d])
  onnx: { name: AffineGrid, inputs: [theta, size] }

- op: bin_shares
  doc: >-
    The share `[R, bins, extent]` that each pixel of an axis has in the mean of each bin of `R` spans, where a bin is
    sampled evenly and as many times as it is pixels long, rounded up. Samples over a pixel outside count as zeros.
  inputs: [start, length]
  attributes:
    bins: { type: size, doc: How many bins a span has. }
    extent: { type: size, doc: How many pixels the axis has. }
  # Two samples lie over half a pixel apart, so however many there are, six in a row hold all that touch one pixel.
  body: |
    real = dtype(start)
    each = [size(start), 1, 1, 1]
    width = div(reshape(length, shape=each), bins)
    count = ceil(width)
    spacing = where(greater(count, 0), div(width, max(count, 1)), 1)
    edge = add(reshape(start, shape=each), mul(reshape(tensor(range(bins), real), shape=[bins, 1, 1]), width))
    pixel = reshape(tensor(range(extent), real), shape=[extent, 1])
    first = clip(floor(sub(div(sub(sub(pixel, 1), edge), spacing), 0.5)), 0, max(sub(count, 1), 0))
    sample = add(first, tensor(range(6), real))
    at = add(edge, mul(add(sample, 0.5), spacing))
    counts = and(less(sample, count), and(greater_or_equal(at, -1), less_or_equal(at, extent)))
    shares = where(counts, relu(sub(1, abs(sub(clip(at, 0, extent - 1), pixel)))), 0)
    reduce_sum(div(shares, max(count, 1)), axes=[3], keepdims=false)

- op: pool_pixels
  doc: The mean of each bin of each box, by `bin_shares`. `start` and `sides` are `[R, 1, 2]`, with the rows first.
  inputs: [x, start, sides, images]
  attributes:
    bins: &bins { type: sizes, doc: "How many bins a box is high, and wide." }
  # The images are stacked as rows, and a box has no share in those of the others, so no image is copied for a box.
  body: |
    s = shape(x)
    boxes = shape(start)[0]
    rows = bin_shares(split(start, axis=2, num_outputs=2), split(sides, axis=2, num_outputs=2), bins=bins[0], extent=s[2])
    columns = bin_shares(split(start, axis=2, num_outputs=2, result=1), split(sides, axis=2, num_outputs=2, result=1),
      bins=bins[1], extent=s[3])
    every = tensor(range(s[0]), i64)
    is_own = equal(reshape(gather(every, images), shape=[boxes, 1, 1, 1]), reshape(every, shape=[s[0], 1]))
    own = reshape(where(is_own, unsqueeze(rows, axes=[2]), 0), shape=[boxes, 1, bins[0], s[0] * s[2]])
    stacked = reshape(transpose(cast(x, to=dtype(start)), perm=[1, 0, 2, 3]), shape=[s[1], s[0] * s[2], s[3]])
    cast(weigh_pixels(own, stacked, unsqueeze(transpose(columns, perm=[0, 2, 1]), axes=[1])), to=dtype(x))

- op: weigh_pixels
  doc: >-
    The product of `rows`, `pixels` and `columns`, in which a pixel with no share counts for nothing, even if it is not
    finite. No share may be negative.
  inputs: [rows, pixels, columns]
  # Zero times infinity is NaN, so such pixels are left out of the sums and counted apart. NaN counts as both infinities.
  body: |
    is_up = not(less(pixels, inf))
    is_down = not(greater(pixels, -inf))
    sums = matmul(matmul(rows, where(or(is_up, is_down), 0, pixels)), columns)
    ups = matmul(matmul(rows, cast(is_up, to=dtype(pixels))), columns)
    downs = matmul(matmul(rows, cast(is_down, to=dtype(pixels))), columns)
    raised = where(greater(ups, 0), add(sums, inf), sums)
    where(greater(downs, 0), sub(raised, inf), raised)

- op: pool_samples
  doc: The same number of samples in each bin of each box, pooled. `start` and `sides` are `[R, 1, 2]`, with the rows first.
  inputs: [x, start, sides, images]
  attributes:
    bins: *bins
    samples: { type: size, doc: How many samples a bin has along each axis. }
    mode: &pooling
      type: text
      one_of: [avg, max]
      default: avg
      doc: Whether a bin is its samples' mean, or their greatest weighted tap.
  body: |
    real = dtype(start)
    counts = [n * samples for n in bins]
    centres = add(cast(unravel(tensor(range(product(counts)), i64), shape=counts), to=real), 0.5)
    at = add(start, mul(sides, div(centres, tensor(counts, real))))
    extents = tensor(shape(x)[2:], real)
    is_near = reduce_min(and(greater_or_equal(at, -1), less_or_equal(at, extents)), axes=[2], keepdims=false)
    read = interpolate(x, clip(at, 0, sub(extents, 1)), images, padding_mode="border", by=if mode == "avg" then "sum" else "max")
    binned = reshape(where(unsqueeze(is_near, axes=[1]), read, 0), shape=shape(read)[:2] + [bins[0], samples, bins[1], samples])
    squeeze(reduce(binned, by=if mode == "avg" then "mean" else "max", axes=[3, 5]), axes=[3, 5])

- op: roi_align
  doc: Each box `[x1, y1, x2, y2]` of `boxes[R, 4]` pooled to one size from image `images[R]` of `x[N, C, H, W]`.
  inputs: [x, boxes, images]
  attributes:
    output_height: { type: size, default: 1, doc: How many bins a box is high. }
    output_width: { type: size, default: 1, doc: How many bins a box is wide. }
    sampling_ratio: { type: int, default: 0, doc: "How many samples a bin has along each axis, or 0 for one in each pixel." }
    spatial_scale: { type: float, default: 1.0, doc: The pixels of `x` to one unit of the boxes. }
    mode: *pooling
    coordinate_transformation_mode:
      type: text
      one_of: [half_pixel, output_half_pixel]
      default: half_pixel
      doc: Whether boxes move back by half a pixel, or else are made at least one pixel large.
  require:
    - { that: "rank(x) == 4 and shape(boxes)[1:] == [4]", otherwise: "it needs images of four axes, and four numbers for each box" }
    - { that: 'sampling_ratio > 0 or mode == "avg"', otherwise: "`max` needs a positive `sampling_ratio`" }
  body: |
    real = if dtype(x) == f64 then f64 else f32
    is_shifted = coordinate_transformation_mode == "half_pixel"
    corners = sub(mul(unsqueeze(cast(boxes, to=real), axes=[1]), spatial_scale), if is_shifted then 0.5 else 0)
    start = gather(corners, tensor([1, 0], i64), axis=2)
    plain = sub(gather(corners, tensor([3, 2], i64), axis=2), start)
    sides = if is_shifted then plain else max(plain, 1)
    if sampling_ratio > 0
    then pool_samples(x, start, sides, images, bins=[output_height, output_width], samples=sampling_ratio, mode=mode)
    else pool_pixels(x, start, sides, images, bins=[output_height, output_width])
  onnx: { name: RoiAlign }

- op: deform_conv
  doc: >-
    A `conv` whose taps are moved by `offset[N, offset_group * taps * axes, …]`, and scaled by
    `mask[N, offset_group * taps, …]`.
  inputs: [x, w, offset, bias?, mask?]
  attributes:
    kernel_shape: { type: sizes, default: "shape(w)[2:]", doc: The weight's extent along each spatial axis. }
    strides: *strides
    dilations: *dilations
    pads: *pads
    group: { type: size, default: 1, doc: How many groups the channels form. }
    offset_group: { type: size, default: 1, doc: How many groups of channels have offsets of their own. }
  require:
    - { that: "kernel_shape == shape(w)[2:]", otherwise: "`kernel_shape` must be the weight's" }
    - that: rank(x) >= 3 and offset_group > 0 and shape(x)[1] % offset_group == 0
      otherwise: "`offset_group` must divide the channels"
    - that: shape(offset)[2:] == shape(conv(x, w, bias..., strides=strides, dilations=dilations, pads=pads, group=group))[2:]
      otherwise: the offsets need the result's spatial extents
  body: |
    n = shape(x)[0]
    sets = n * offset_group
    real = if dtype(x) == f64 then f64 else f32
    taps = window_taps(x, kernel_shape=kernel_shape, strides=strides, dilations=dilations, pads=pads)
    s = shape(taps)
    moves = transpose(reshape(cast(offset, to=real), shape=[sets, s[0], s[2], s[1]]), perm=[0, 1, 3, 2])
    read = interpolate(reshape(x, shape=[sets, shape(x)[1] / offset_group] + shape(x)[2:]),
      reshape(add(moves, cast(taps, to=real)), shape=[sets, s[0] * s[1], s[2]]))
    scaled = if given(mask) then mul(read, reshape(mask, shape=[sets, 1, s[0] * s[1]])) else read
    depth = product(shape(w)[1:])
    sums = matmul(reshape(w, shape=[group, shape(w)[0] / group, depth]), reshape(scaled, shape=[n, group, depth, s[1]]))
    y = reshape(sums, shape=[n, shape(w)[0]] + shape(offset)[2:])
    if given(bias) then add(y, per_channel(bias, y)) else y
  onnx: { name: DeformConv }
