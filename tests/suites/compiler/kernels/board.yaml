doc: A machine with a few kernels of its own, on NHWC images whose channels are padded to `lanes`.
alignment: 8
ops:
  - op: board_conv
    inputs: [x, w, bias?]
    attributes:
      border: { type: sizes, default: [0, 0, 0, 0] }
      strides: { type: sizes, default: [1, 1] }
      lanes: { type: size, default: 1 }
    require: [{ that: rank(x) == 4 and rank(w) == 4 and dtype(x) == f32, otherwise: it takes f32 images }]
    body: |
      planes = transpose(x, perm=[0, 3, 1, 2])
      filters = transpose(w, perm=[0, 3, 1, 2])
      transpose(conv(planes, filters, bias..., pads=border, strides=strides), perm=[0, 2, 3, 1])
    kernel:
      formats:
        x: { pad_to: "[1, 1, 1, lanes]", align: 4 * lanes }
        w: { pad_to: "[1, 1, 1, lanes]", align: 128 }
        out: { pad_to: "[1, 1, 1, lanes]" }
      scratch: 4 * shape(out)[3]
      cost: 100 + size(out) * size(w) / shape(w)[0] * 0.25
      overlap: { over: x }
      c:
        file: ./kernels.c
        function: board_conv
        arguments: [x, shape(x), w, shape(w), bias, out, shape(out), border, strides, lanes, scratch]
  - op: board_add
    inputs: [a, b]
    attributes:
      lanes: { type: size, default: 1 }
    require: [{ that: rank(a) == 4 and shape(a) == shape(b) and dtype(a) == f32, otherwise: it takes equal f32 images }]
    body: add(a, b)
    variants: [{ over: a }, { over: b }]
    kernel:
      formats:
        a: &lanes { pad_to: "[1, 1, 1, lanes]" }
        b: *lanes
        out: *lanes
      c:
        file: ./kernels.c
        function: board_add
        arguments: [a, b, out, "size(out) / shape(out)[3] * int((shape(out)[3] + lanes - 1) / lanes) * lanes"]
  - op: board_planar_negate
    doc: It takes an NHWC tensor that is stored plane by plane, and gives one with any strides.
    inputs: [x]
    require: [{ that: rank(x) == 4 and dtype(x) == f32, otherwise: it takes f32 images }]
    body: neg(x)
    kernel:
      dense: false
      formats: { x: { order: [0, 3, 1, 2] } }
      c: { file: ./kernels.c, function: board_planar_negate, arguments: [x, out, shape(out), strides(out)] }
  - op: board_softmax
    doc: It has a hook, and no C.
    inputs: [x]
    body: softmax(x)
    variants: [{ over: x }]
    kernel: { dense: true }
rules:
  - name: board-conv
    match: conv(x, w, pads=p, strides=s)
    when: [rank(x) == 4, dtype(x) == f32]
    to: |
      pixels = transpose(x, perm=[0, 2, 3, 1])
      result = board_conv(pixels, transpose(w, perm=[0, 2, 3, 1]), border=p, strides=s, lanes=4)
      transpose(result, perm=[0, 3, 1, 2])
