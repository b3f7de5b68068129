# Operators that ONNX withdrew in opset 10, which converters from Core ML and Caffe still write.

- op: experimental_affine
  doc: "`alpha * x + beta`."
  inputs: [x]
  attributes:
    alpha: { type: float, default: 1.0, doc: The slope. }
    beta: { type: float, default: 0.0, doc: The value at zero. }
  body: add(mul(x, alpha), beta)

- op: experimental_image_scaler
  doc: "`x[N, C, H, W]` times a scale, plus a bias for each channel."
  inputs: [x]
  attributes:
    scale: { type: float, default: 1.0, doc: The scale. }
    bias: { type: floats, default: [], doc: "One number for each channel, or none." }
  require:
    - that: rank(x) >= 2 and len(bias) in [0, shape(x)[1]]
      otherwise: "`bias` needs one number for each channel"
  body: |
    scaled = mul(x, scale)
    if len(bias) == 0 then scaled else add(scaled, per_channel(tensor(bias, dtype(x)), x))

- op: experimental_crop
  doc: A rectangle of each image of `x[N, C, H, W]`.
  inputs: [x]
  attributes:
    border: { type: sizes, doc: "What is cut from the left, the top, the right and the bottom." }
    scale:
      type: sizes
      default: []
      doc: The height and width that are kept. If given, they overrule the right and the bottom.
  require:
    - that: rank(x) == 4 and len(border) == 4 and len(scale) in [0, 2]
      otherwise: it needs four axes, four borders, and a `scale` of two numbers or none
    - that: >-
        if len(scale) == 0
        then border[1] + border[3] <= shape(x)[2] and border[0] + border[2] <= shape(x)[3]
        else border[1] + scale[0] <= shape(x)[2] and border[0] + scale[1] <= shape(x)[3]
      otherwise: the rectangle must lie inside the image
  body: |
    ends = if len(scale) == 0 then [shape(x)[2] - border[3], shape(x)[3] - border[2]]
      else [border[1] + scale[0], border[0] + scale[1]]
    slice(x, starts=[border[1], border[0]], ends=ends, axes=[2, 3])
