# Linear quantization, where an integer `q` stands for `(q - zero_point) * scale`.
# The products here widen their operands. `rules/quantization` gives them kernels that read 8 bits.

- op: spread
  doc: A quantization parameter of `x`, in a shape that broadcasts against it.
  inputs: [parameter, x]
  attributes:
    axis: &axis { type: int, default: 1, doc: "The axis that the parameters run along, unless there is just one." }
    block_size: &block_size
      type: size
      default: 0
      doc: How many neighbours along the axis share a parameter, or 0 if the parameters are a vector.
  require:
    - that: size(parameter) == 1 or -axis <= rank(x) and axis < rank(x)
      otherwise: "`axis` is beyond the operand's rank"
  body: |
    if size(parameter) == 1 then reshape(parameter, shape=[])
    else if block_size == 0 then reshape(parameter, shape=[shape(x)[axis]] + [1 for _ in shape(x)[axis:][1:]])
    else repeat_blocks(parameter, axis=axis, block_size=block_size, length=shape(x)[axis])

- op: quantize_linear
  doc: "`x / scale + zero_point`, rounded to the nearest even integer and saturated."
  inputs: [x, scale, zero_point?]
  conversion: quantize
  attributes:
    axis: *axis
    block_size: *block_size
    output_dtype:
      type: dtype
      default: if given(zero_point) then dtype(zero_point) else u8
      doc: The result's element type.
    precision: { type: dtype, default: dtype(scale), doc: The type of the division's operands. }
  body: |
    step = if size(scale) == 1 and rank(scale) <= rank(x) then scale else spread(scale, x, axis=axis, block_size=block_size)
    dividend = if dtype(x) == precision then x else cast(x, to=precision)
    divisor = if dtype(step) == precision then step else cast(step, to=precision)
    ratio = if precision in [f16, bf16] then div(cast(dividend, to=f32), cast(divisor, to=f32))
      else div(dividend, divisor)
    steps = round(if dtype(ratio) == f32 then ratio else cast(ratio, to=f32))
    shifted = if not(given(zero_point)) then steps
      else if size(zero_point) == 1 and rank(zero_point) <= rank(x) then add(steps, cast(zero_point, to=f32))
      else add(steps, cast(spread(zero_point, x, axis=axis, block_size=block_size), to=f32))
    cast(shifted, to=output_dtype)
  onnx: { name: QuantizeLinear }

- op: dequantize_linear
  doc: "`(x - zero_point) * scale`."
  inputs: [x, scale, zero_point?]
  conversion: dequantize
  attributes:
    axis: *axis
    block_size: *block_size
    output_dtype: { type: dtype, default: dtype(scale), doc: The result's element type. }
  require:
    - that: >-
        block_size == 0 or size(scale) == 1 or -axis <= rank(x) and axis < rank(x) and shape(scale) ==
        [if i == axis % rank(x) then int((shape(x)[i] + block_size - 1) / block_size) else shape(x)[i] for i in range(rank(x))]
      otherwise: "`scale` needs the shape of `x`, but with one entry for each block along `axis`"
    - that: block_size == 0 or not(given(zero_point)) or size(zero_point) == 1 or shape(zero_point) == shape(scale)
      otherwise: "`zero_point` needs the shape of `scale`"
    - that: block_size > 0 or size(scale) == 1 or -axis <= rank(x) and axis < rank(x) and size(scale) == shape(x)[axis]
      otherwise: "without `block_size`, `scale` needs one entry, or one for each index along `axis`"
  body: |
    step = if size(scale) == 1 and rank(scale) <= rank(x) then scale else spread(scale, x, axis=axis, block_size=block_size)
    steps = if not(given(zero_point)) then cast(x, to=f32)
      else if size(zero_point) == 1 and rank(zero_point) <= rank(x) then sub(cast(x, to=f32), cast(zero_point, to=f32))
      else sub(cast(x, to=f32), cast(spread(zero_point, x, axis=axis, block_size=block_size), to=f32))
    y = mul(steps, if dtype(step) == f32 then step else cast(step, to=f32))
    if output_dtype == f32 then y else cast(y, to=output_dtype)
  onnx: { name: DequantizeLinear }

- op: dynamic_quantize_linear
  doc: The operand quantized to u8 over its own range, then the scale and the zero point that this took.
  inputs: [x]
  outputs: 3
  body: |
    least = min(reduce_min(x, keepdims=false), 0)
    span = sub(max(reduce_max(x, keepdims=false), 0), least)
    scale = where(equal(span, 0), 1, div(span, 255))
    zero_point = cast(round(div(neg(least), scale)), to=u8)
    if result == 0 then quantize_linear(x, scale, zero_point) else if result == 1 then scale else zero_point
  onnx: { name: DynamicQuantizeLinear }

- op: recenter
  doc: Quantized integers as i32, less their zero point.
  inputs: [x, zero_point]
  attributes:
    axis: { type: int, doc: The axis that a vector of zero points runs along. }
  body: |
    if rank(zero_point) == 1 then sub(cast(x, to=i32), cast(spread(zero_point, x, axis=axis), to=i32))
    else sub(cast(x, to=i32), cast(zero_point, to=i32))

- op: matmul_integer
  doc: The i32 product of two quantized matrices. `a` may have a zero point for each row, and `b` for each column.
  inputs: [a, b, a_zero_point?, b_zero_point?]
  body: |
    matmul(recenter(a, if given(a_zero_point) then a_zero_point else tensor(0, dtype(a)), axis=-2),
      recenter(b, if given(b_zero_point) then b_zero_point else tensor(0, dtype(b)), axis=-1))
  onnx: { name: MatMulInteger }

- op: qlinear_matmul
  doc: The quantized product of two quantized matrices.
  inputs: [a, a_scale, a_zero_point, b, b_scale, b_zero_point, scale, zero_point]
  body: |
    sums = cast(matmul_integer(a, b, a_zero_point, b_zero_point), to=f32)
    rows = if rank(a_scale) == 1 then spread(a_scale, a, axis=-2) else a_scale
    factor = cast(div(mul(rows, b_scale), scale), to=f32)
    cast(add(round(mul(sums, factor)), cast(zero_point, to=f32)), to=dtype(zero_point))
  onnx: { name: QLinearMatMul }

- op: conv_integer
  doc: The i32 convolution of quantized operands. `w` may have a zero point for each result channel.
  inputs: [x, w, x_zero_point?, w_zero_point?]
  attributes: &convolution
    strides: { type: sizes, default: "[1 for _ in shape(x)[2:]]", doc: The step along each spatial axis. }
    dilations: { type: sizes, default: "[1 for _ in shape(x)[2:]]", doc: The spacing of the window's taps. }
    pads:
      type: sizes
      default: "[0 for _ in range(2 * rank(x) - 4)]"
      doc: The padding before each spatial axis, then after each. It stands for zeros.
    group: { type: size, default: 1, doc: How many groups the channels form. }
  body: |
    conv(recenter(x, if given(x_zero_point) then x_zero_point else tensor(0, dtype(x)), axis=1),
      recenter(w, if given(w_zero_point) then w_zero_point else tensor(0, dtype(w)), axis=0),
      strides=strides, dilations=dilations, pads=pads, group=group)
  onnx: { name: ConvInteger }

- op: qlinear_conv
  doc: The quantized convolution of quantized operands, plus an i32 `bias` whose scale is `x_scale * w_scale`.
  inputs: [x, x_scale, x_zero_point, w, w_scale, w_zero_point, scale, zero_point, bias?]
  attributes: *convolution
  body: |
    sums = conv(recenter(x, x_zero_point, axis=1), recenter(w, w_zero_point, axis=0), bias...,
      strides=strides, dilations=dilations, pads=pads, group=group)
    factor = spread(div(mul(x_scale, w_scale), scale), sums)
    cast(add(round(mul(cast(sums, to=f32), factor)), cast(zero_point, to=f32)), to=dtype(zero_point))
  onnx: { name: QLinearConv }

- op: flip_sign
  doc: A u8 less 128 as an i8, or an i8 plus 128 as a u8.
  inputs: [x]
  require:
    - { that: "dtype(x) in [u8, i8]", otherwise: it takes u8 or i8 }
  body: if dtype(x) == u8 then cast(bitwise_xor(x, 128), to=i8) else cast(bitwise_xor(x, -128), to=u8)

- op: dequantized_bytes
  doc: What each i8 stands for, from 0 up to 127, and then from -128 up to -1.
  inputs: [scale, zero_point]
  require:
    - that: dtype(scale) == f32 and dtype(zero_point) == i8 and rank(scale) == 0 and rank(zero_point) == 0
      otherwise: it takes one f32 and one i8
  body: mul(sub(tensor(range(128) + range(-128, 0), f32), cast(zero_point, to=f32)), scale)
