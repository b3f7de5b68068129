# TensorFlow Lite's arithmetic on floats and on plain integers, where that is not one of tuck's ops already.
# The importer adds an operator's fused activation, and writes these bodies out in the model.

- op: tflite_fully_connected
  doc: Each run of as many elements as `w[M, K]` has columns, times its transpose, plus a bias.
  inputs: [x, w, bias?]
  attributes:
    keep_num_dims: { type: bool, default: false, doc: "Whether the result keeps the leading axes, and is no matrix." }
    weights_format: { type: text, one_of: [DEFAULT], default: DEFAULT, doc: The order of the weights. }
  require:
    - { that: rank(w) == 2, otherwise: the weights must be a matrix }
  body: |
    rows = if keep_num_dims or rank(x) == 2 and shape(x)[1] == shape(w)[1] then x
      else reshape(x, shape=[-1, shape(w)[1]])
    gemm(rows, w, bias..., trans_b=true)
  tflite: { name: FULLY_CONNECTED }

- op: tflite_batch_matmul
  doc: A `matmul`, where the last two axes of either operand may be swapped first.
  inputs: [a, b]
  attributes:
    adj_x: { type: bool, default: false, doc: Whether to swap those of `a`. }
    adj_y: { type: bool, default: false, doc: Whether to swap those of `b`. }
  body: |
    left = if adj_x then transpose(a, perm=range(rank(a) - 2) + [rank(a) - 1, rank(a) - 2]) else a
    right = if adj_y then transpose(b, perm=range(rank(b) - 2) + [rank(b) - 1, rank(b) - 2]) else b
    matmul(left, right)
  tflite: { name: BATCH_MATMUL }

- op: tflite_softmax
  doc: The `softmax` of `beta * x` along the last axis.
  inputs: [x]
  attributes:
    beta: { type: float, default: 1.0, doc: What the operand is multiplied by. }
  body: softmax(if beta == 1 then x else mul(x, beta))
  tflite: { name: SOFTMAX }

- op: tflite_l2_normalization
  doc: The operand over its Euclidean norm along the last axis, or over 1e-6 if that is more.
  inputs: [x]
  body: div(x, max(sqrt(reduce(mul(x, x), by="sum", axes=[-1])), 1e-6))
  tflite: { name: L2_NORMALIZATION }

- op: tflite_relu6
  doc: The operand held between 0 and 6.
  inputs: [x]
  body: clip(x, 0, 6)
  tflite: { name: RELU6 }

- op: tflite_relu_n1_to_1
  doc: The operand held between -1 and 1.
  inputs: [x]
  body: clip(x, -1, 1)
  tflite: { name: RELU_N1_TO_1 }

- op: tflite_relu_0_to_1
  doc: The operand held between 0 and 1.
  inputs: [x]
  body: clip(x, 0, 1)
  tflite: { name: RELU_0_TO_1 }

- op: tflite_gelu
  doc: A `gelu`.
  inputs: [x]
  attributes:
    approximate: { type: bool, default: false, doc: Whether a `tanh` of a cubic stands in for the error function. }
  body: gelu(x, approximate=if approximate then "tanh" else "none")
  tflite: { name: GELU }

- op: tflite_rsqrt
  doc: One over the square root.
  inputs: [x]
  body: reciprocal(sqrt(x))
  tflite: { name: RSQRT }

- op: tflite_square
  doc: The square.
  inputs: [x]
  body: mul(x, x)
  tflite: { name: SQUARE }

- op: tflite_squared_difference
  doc: The square of the difference.
  inputs: [a, b]
  body: |
    difference = sub(a, b)
    mul(difference, difference)
  tflite: { name: SQUARED_DIFFERENCE }

- op: tflite_floor_div
  doc: The quotient, rounded down.
  inputs: [a, b]
  body: if is_float(a) then floor(div(a, b)) else div(sub(a, mod(a, b)), b)
  tflite: { name: FLOOR_DIV }

- op: tflite_not_equal
  doc: Whether `a` differs from `b`.
  inputs: [a, b]
  body: not(equal(a, b))
  tflite: { name: NOT_EQUAL }

- op: tflite_cumsum
  doc: A `cum_sum`.
  inputs: [x]
  attributes:
    axis: { type: axis, doc: The axis. }
    exclusive: { type: bool, default: false, doc: Whether each sum leaves out its own element. }
    reverse: { type: bool, default: false, doc: Whether to sum from the end. }
  body: cum_sum(x, axis=axis, exclusive=exclusive, reverse=reverse)
  tflite: { name: CUMSUM, inputs: [x, axis] }

- op: tflite_mean
  doc: The mean along some axes.
  inputs: [x]
  attributes: &reduction
    listed: { type: ints, doc: "The axes, which may repeat. A negative one counts from the end." }
    axes:
      type: axes
      default: "[a for a in range(rank(x)) if a in listed or a - rank(x) in listed]"
      doc: The same axes, each once.
    keep_dims: { type: bool, default: false, doc: "Whether they remain, with extent 1." }
  require: &axes_exist
    - { that: "all([a >= -rank(x) and a < rank(x) for a in listed])", otherwise: an axis is out of range }
  body: reduce_mean(x, axes=axes, keepdims=keep_dims)
  tflite: { name: MEAN, inputs: [x, listed] }

- op: tflite_sum
  doc: The sum along some axes.
  inputs: [x]
  attributes: *reduction
  require: *axes_exist
  body: reduce_sum(x, axes=axes, keepdims=keep_dims)
  tflite: { name: SUM, inputs: [x, listed] }

- op: tflite_reduce_prod
  doc: The product along some axes.
  inputs: [x]
  attributes: *reduction
  require: *axes_exist
  body: reduce_prod(x, axes=axes, keepdims=keep_dims)
  tflite: { name: REDUCE_PROD, inputs: [x, listed] }

- op: tflite_reduce_max
  doc: The greatest element along some axes.
  inputs: [x]
  attributes: *reduction
  require: *axes_exist
  body: reduce_max(x, axes=axes, keepdims=keep_dims)
  tflite: { name: REDUCE_MAX, inputs: [x, listed], quantized: true }

- op: tflite_reduce_min
  doc: The least element along some axes.
  inputs: [x]
  attributes: *reduction
  require: *axes_exist
  body: reduce_min(x, axes=axes, keepdims=keep_dims)
  tflite: { name: REDUCE_MIN, inputs: [x, listed], quantized: true }

- op: tflite_reduce_any
  doc: Whether some element along some axes is true.
  inputs: [x]
  attributes: *reduction
  require: *axes_exist
  body: greater(reduce_max(cast(x, to=u8), axes=axes, keepdims=keep_dims), 0)
  tflite: { name: REDUCE_ANY, inputs: [x, listed] }

- op: tflite_reduce_all
  doc: Whether every element along some axes is true.
  inputs: [x]
  attributes: *reduction
  require: *axes_exist
  body: greater(reduce_min(cast(x, to=u8), axes=axes, keepdims=keep_dims), 0)
  tflite: { name: REDUCE_ALL, inputs: [x, listed] }

- op: tflite_arg_max
  doc: The index of the first greatest element along an axis.
  inputs: [x]
  attributes: &index
    axis: { type: axis, doc: "The axis, which is dropped." }
    output_type: { type: dtype, default: i32, doc: The result's element type. }
  body: cast(arg_max(x, axis=axis, keepdims=false), to=output_type)
  tflite: { name: ARG_MAX, inputs: [x, axis], quantized: true }

- op: tflite_arg_min
  doc: The index of the first least element along an axis.
  inputs: [x]
  attributes: *index
  body: cast(arg_min(x, axis=axis, keepdims=false), to=output_type)
  tflite: { name: ARG_MIN, inputs: [x, axis], quantized: true }

- op: tflite_resize_bilinear
  doc: "`x[N, H, W, C]`, interpolated linearly to another height and width."
  inputs: [x]
  attributes:
    size: { type: sizes, doc: The height and the width. }
    align_corners: { type: bool, default: false, doc: Whether the centres of the corner pixels stay where they are. }
    half_pixel_centers: { type: bool, default: false, doc: Whether the edges of the image stay where they are. }
  require:
    - { that: rank(x) == 4 and len(size) == 2, otherwise: "it needs an image of 4 axes, a height and a width" }
    - { that: not(align_corners and half_pixel_centers), otherwise: it can't keep both corners and edges }
  body: |
    mapping = if align_corners then "align_corners" else if half_pixel_centers then "half_pixel" else "asymmetric"
    resize(x, sizes=shape(x)[:1] + size + shape(x)[3:], mode="linear", coordinate_transformation_mode=mapping)
  tflite: { name: RESIZE_BILINEAR, inputs: [x, size] }
