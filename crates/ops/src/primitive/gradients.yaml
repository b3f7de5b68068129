# Each primitive's `gradient`, as an op in YAML would declare it. What a gradient reads stays alive until the backward
# pass, so one that can be had from the result `out` is: the next op tends to keep that anyway.

abs: { x: "mul(grad, sign(x))" }
neg: { x: neg(grad) }
sign: { x: 0 }
floor: { x: 0 }
ceil: { x: 0 }
round: { x: 0 }
relu: { x: "where(greater(out, 0), grad, 0)" }
reciprocal: { x: "neg(mul(grad, mul(out, out)))" }
sqrt: { x: "div(mul(grad, 0.5), out)" }
exp: { x: "mul(grad, out)" }
expm1: { x: "mul(grad, exp(x))" }
log: { x: "div(grad, x)" }
log1p: { x: "div(grad, add(x, 1))" }
sigmoid: { x: "mul(grad, mul(out, sub(1, out)))" }
erf: { x: "mul(grad, mul(exp(neg(mul(x, x))), 1.1283791670955126))" }
sin: { x: "mul(grad, cos(x))" }
cos: { x: "neg(mul(grad, sin(x)))" }
tan: { x: "mul(grad, add(mul(out, out), 1))" }
asin: { x: "div(grad, sqrt(sub(1, mul(x, x))))" }
acos: { x: "neg(div(grad, sqrt(sub(1, mul(x, x)))))" }
atan: { x: "div(grad, add(mul(x, x), 1))" }
sinh: { x: "mul(grad, cosh(x))" }
cosh: { x: "mul(grad, sinh(x))" }
tanh: { x: "mul(grad, sub(1, mul(out, out)))" }
asinh: { x: "div(grad, cosh(out))" }
acosh: { x: "div(grad, sinh(out))" }
atanh: { x: "div(grad, sub(1, mul(x, x)))" }

add: { a: grad, b: grad }
sub: { a: grad, b: neg(grad) }
mul: { a: "mul(grad, b)", b: "mul(grad, a)" }
div: { a: "div(grad, b)", b: "neg(div(mul(grad, out), b))" }
pow:
  a: |
    power = if is_constant(b) and size(b) == 1 then value(b) else nan
    if power == 2 then mul(grad, mul(a, b))
    else if power == 3 then mul(grad, mul(mul(a, a), b))
    else where(equal(b, 0), 0, mul(grad, mul(pow(a, sub(b, 1)), b)))
  b: where(equal(a, 0), 0, mul(grad, mul(out, log(a))))
mod: &remainder { a: grad, b: "mul(grad, round(div(sub(out, a), b)))" }
fmod: *remainder
# b / (a² + b²) and its mirror, without the squares, which overflow and underflow.
atan2:
  a: where(equal(b, 0), 0, div(grad, add(b, mul(a, div(a, b)))))
  b: where(equal(a, 0), 0, neg(div(grad, add(a, mul(b, div(b, a))))))
# A tie goes to the first operand.
max: { a: "where(less(a, b), 0, grad)", b: "where(less(a, b), grad, 0)" }
min: { a: "where(greater(a, b), 0, grad)", b: "where(greater(a, b), grad, 0)" }
where: { a: "where(condition, grad, 0)", b: "where(condition, 0, grad)" }
cast: { x: "cast(grad, to=dtype(x))" }

reduce:
  # Equal extremes share a gradient. A factor gets the product of the others, which is found without dividing by 0.
  # A mean's count may be more than an f16 holds.
  x: |
    is_extreme = equal(x, out)
    is_zero = equal(x, 0)
    zeros = cast(is_zero, to=dtype(x))
    factors = add(x, zeros)
    if by == "sum" then grad
    else if by == "mean" and dtype(x) == f16 then cast(div(cast(grad, to=f32), size(x) / size(out)), to=f16)
    else if by == "mean" then div(grad, size(x) / size(out))
    else if by == "product"
      then where(equal(reduce(zeros, by="sum", axes=axes), zeros),
        mul(grad, div(reduce(factors, by="product", axes=axes), factors)), 0)
    else where(is_extreme, div(grad, reduce(cast(is_extreme, to=dtype(x)), by="sum", axes=axes)), 0)
cum_sum: { x: "cum_sum(grad, axis=axis, exclusive=exclusive, reverse=not(reverse))" }

matmul:
  a: |
    right = if rank(b) == 1 then reshape(b, shape=[1, -1])
      else transpose(b, perm=range(rank(b) - 2) + [rank(b) - 1, rank(b) - 2])
    batch = broadcast(shape(a)[:-2], shape(b)[:-2])
    rows = batch + [product(shape(a)[-2:-1]), shape(right)[-2]]
    matmul(if rows == shape(grad) then grad else reshape(grad, shape=rows), right)
  # One matrix for a whole batch sums over that batch in the product itself.
  b: |
    columns = if rank(b) == 1 then 1 else shape(b)[-1]
    left = if rank(b) <= 2 or rank(a) == 1 then reshape(a, shape=[-1, shape(a)[-1]]) else a
    batch = broadcast(shape(left)[:-2], shape(b)[:-2])
    sums = matmul(transpose(left, perm=range(rank(left) - 2) + [rank(left) - 1, rank(left) - 2]),
      reshape(grad, shape=batch + [shape(left)[-2], columns]))
    if rank(b) == 1 then reshape(sums, shape=shape(b)) else sums

conv:
  x: |
    spatial = range(len(strides))
    reach = [(shape(out)[i + 2] - 1) * strides[i] + (shape(w)[i + 2] - 1) * dilations[i] + 1 for i in spatial]
    if given(scales) then none else conv_transpose(grad, w, strides=strides, dilations=dilations, group=group,
      pads=pads[:len(strides)] + [reach[i] - pads[i] - shape(x)[i + 2] for i in spatial])
  w: |
    conv_weight_gradient(x, grad, kernel_shape=shape(w)[2:], strides=strides, dilations=dilations,
      before=pads[:len(strides)], group=group)
  bias: &bias reshape(reduce(grad, by="sum", axes=[0] + range(2, rank(grad))), shape=shape(bias))
# A negative pad extends the result with elements that only the bias reaches.
conv_transpose:
  x: |
    n = len(strides)
    reached = if min(pads) >= 0 then grad
      else slice(grad, starts=[max(0, -p) for p in pads[:n]], axes=range(2, rank(x)),
        ends=[max(0, shape(out)[i + 2] + min(0, pads[n + i])) for i in range(n)])
    if given(scales) then none
    else conv(reached, w, strides=strides, dilations=dilations, pads=[max(0, p) for p in pads], group=group)
  w: |
    before = pads[:len(strides)]
    reached = if min(before) >= 0 then grad
      else slice(grad, starts=[max(0, -p) for p in before], ends=shape(out)[2:], axes=range(2, rank(x)))
    conv_weight_gradient(reached, x, kernel_shape=shape(w)[2:], strides=strides, dilations=dilations,
      before=[max(0, p) for p in before], group=group)
  bias: *bias
max_pool:
  x: |
    max_pool_gradient(x, grad, kernel_shape=kernel_shape, strides=strides, dilations=dilations, pads=pads,
      ceil_mode=ceil_mode)
average_pool:
  # Each window spreads its gradient over its taps. A conv over ones counts those that took part in its mean.
  x: |
    n = len(strides)
    spatial = range(n)
    one = tensor(1, dtype(x))
    reach = [(shape(out)[i + 2] - 1) * strides[i] + (kernel_shape[i] - 1) * dilations[i] + 1 for i in spatial]
    lead = [if count_include_pad then 0 else pads[i] for i in spatial]
    counted = [shape(x)[i + 2] + (if count_include_pad then pads[i] + pads[n + i] else 0) for i in spatial]
    overhang = [max(0, reach[i] - lead[i] - counted[i]) for i in spatial]
    counts = conv(expand(one, shape=[1, 1] + counted), expand(one, shape=[1, 1] + kernel_shape),
      strides=strides, dilations=dilations, pads=lead + overhang)
    is_even = sum(lead + overhang) == 0
    shares = if is_even then grad
      else div(grad, max(slice(counts, starts=[0 for _ in spatial], ends=shape(out)[2:], axes=range(2, n + 2)), 1))
    weight = tensor(if is_even then 1 / product(kernel_shape) else 1, dtype(x))
    conv_transpose(shares, expand(weight, shape=[shape(x)[1], 1] + kernel_shape), group=shape(x)[1],
      strides=strides, dilations=dilations, pads=pads[:n] + [reach[i] - pads[i] - shape(x)[i + 2] for i in spatial])
resize:
  x: |
    if len(part) > 0 then none
    else resize(grad, sizes=shape(x), scales=scales, mode=mode, nearest_mode=nearest_mode,
      coordinate_transformation_mode=coordinate_transformation_mode, cubic_coeff_a=cubic_coeff_a,
      exclude_outside=exclude_outside, antialias=antialias, transposed=not(transposed))

identity: { x: grad }
move: { x: grad }
expand: { x: grad }
reshape: { x: "reshape(grad, shape=shape(x))" }
transpose: { x: "transpose(grad, perm=[position(perm, a) for a in range(rank(x))])" }
slice:
  # The elements are put in rising order, spaced out by their steps, and padded to where they came from.
  x: |
    every = range(rank(x))
    count = shape(out)
    step = [if a in axes then steps[position(axes, a)] else 1 for a in every]
    first = [(if a in axes then starts[position(axes, a)] else 0) + min(0, (count[a] - 1) * step[a]) for a in every]
    span = [(count[a] - 1) * abs(step[a]) + 1 for a in every]
    falling = [a for a in every if step[a] < 0]
    rising = if len(falling) == 0 then grad
      else slice(grad, starts=[-1 for _ in falling], ends=[-1 - count[a] for a in falling], axes=falling,
        steps=[-1 for _ in falling])
    pairs = range(2 * rank(x))
    spaced = if span == count then rising
      else slice(
        reshape(
          pad(reshape(rising, shape=[if i % 2 == 0 then count[i / 2] else 1 for i in pairs]),
            pads=[0 for _ in pairs] + [if i % 2 == 0 then 0 else abs(step[(i - 1) / 2]) - 1 for i in pairs]),
          shape=[count[a] * abs(step[a]) for a in every]),
        starts=[0 for _ in every], ends=span)
    if span == shape(x) then spaced else pad(spaced, pads=first + [shape(x)[a] - first[a] - span[a] for a in every])
update_slice:
  x: |
    update_slice(grad, expand(tensor(0, dtype(x)), shape=shape(updates)), starts=starts, ends=ends, axes=axes,
      steps=steps)
  updates: slice(grad, starts=starts, ends=ends, axes=axes, steps=steps)
concat:
  parts: slice(grad, starts=[corner[axis]], ends=[corner[axis] + shape(part)[axis]], axes=[axis])
pad:
  # A border that repeats elements is undone by padding their positions in the same way.
  x: |
    n = rank(x)
    first = min([a for a in range(n) if pads[a] + pads[n + a] > 0] + [n])
    rows = product(shape(x)[:first])
    if mode == "constant" or first == n then slice(grad, starts=pads[:n], ends=[pads[a] + shape(x)[a] for a in range(n)])
    else reshape(
      scatter_elements(expand(tensor(0, dtype(x)), shape=[rows, size(x) / rows]),
        expand(
          reshape(
            pad(reshape(cum_sum(expand(tensor(1, i64), shape=[size(x) / rows]), axis=0, exclusive=true),
              shape=shape(x)[first:]), pads=pads[first:n] + pads[n + first:], mode=mode),
            shape=[1, -1]),
          shape=[rows, 1]),
        reshape(grad, shape=[rows, -1]), axis=1, reduction="add"),
      shape=shape(x))

gather:
  x: |
    after = axis + rank(indices)
    rows = if axis == 0 then grad else transpose(grad, perm=range(axis, after) + range(axis) + range(after, rank(grad)))
    zeros = expand(tensor(0, dtype(x)), shape=[shape(x)[axis]] + shape(x)[:axis] + shape(x)[axis + 1:])
    sums = scatter_nd(zeros, reshape(indices, shape=shape(indices) + [1]), rows, reduction="add")
    if axis == 0 then sums else transpose(sums, perm=range(1, axis + 1) + [0] + range(axis + 1, rank(x)))
gather_elements:
  x: scatter_elements(expand(tensor(0, dtype(x)), shape=shape(x)), indices, grad, axis=axis, reduction="add")
gather_nd:
  # The batch axes become one, whose index leads each row.
  x: |
    batch = product(shape(x)[:batch_dims])
    rows = [batch, product(shape(indices)[batch_dims:-1])]
    depth = shape(indices)[-1]
    own = cum_sum(expand(tensor(1, i64), shape=rows + [1]), axis=0, exclusive=true)
    zeros = expand(tensor(0, dtype(x)), shape=[batch] + shape(x)[batch_dims:])
    sums = scatter_nd(zeros, concat(own, reshape(cast(indices, to=i64), shape=rows + [depth]), axis=2),
      reshape(grad, shape=rows + shape(x)[batch_dims + depth:]), reduction="add")
    reshape(sums, shape=shape(x))
# Of the updates that replace one element, only the last counts. Scattering their numbers shows which that is.
scatter_elements:
  x: |
    if reduction == "add" then grad
    else if reduction != "none" then none
    else scatter_elements(grad, indices, expand(tensor(0, dtype(x)), shape=shape(updates)), axis=axis)
  updates: |
    read = gather_elements(grad, indices, axis=axis)
    numbers = cum_sum(expand(tensor(1, i64), shape=shape(updates)), axis=axis)
    last = scatter_elements(expand(tensor(0, i64), shape=shape(x)), indices, numbers, axis=axis)
    if reduction == "add" then read
    else if reduction != "none" then none
    else where(equal(gather_elements(last, indices, axis=axis), numbers), read, 0)
scatter_nd:
  x: |
    if reduction == "add" then grad
    else if reduction != "none" then none
    else scatter_nd(grad, indices, expand(tensor(0, dtype(x)), shape=shape(updates)))
  updates: |
    read = gather_nd(grad, indices)
    rows = shape(indices)[:-1]
    depth = shape(indices)[-1]
    numbers = reshape(cum_sum(expand(tensor(1, i64), shape=[product(rows)]), axis=0), shape=rows)
    last = scatter_nd(expand(tensor(0, i64), shape=shape(x)[:depth]), indices, numbers)
    is_last = reshape(equal(gather_nd(last, indices), numbers), shape=rows + [1 for _ in shape(x)[depth:]])
    if reduction == "add" then read else if reduction != "none" then none else where(is_last, read, 0)

# A gather and a local scatter are each other's gradients.
all_reduce:
  x: |
    if op == "local" then grad
    else if op == "add" or op == "mean" then all_reduce(grad, op=op, stride=stride, size=size, in_place=in_place)
    else if op == "square_add" then mul(all_reduce(grad, stride=stride, size=size, in_place=in_place), add(x, x))
    else none
reduce_scatter:
  link: 0
  x: if op == "local" then replicated_all_gather(grad, stride=stride, size=size, shape=shape(x)) else none
replicated_all_gather:
  link: 0
  x: |
    part = reduce_scatter(grad, op="local", stride=stride, size=size, sharded=is_shard(x))
    if is_shard(x) then part else reshape(part, shape=shape(x))
