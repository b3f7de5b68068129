doc: >-
  Offers the NPU's kernels. Each rule converts to NHWC and back, and conversions between two kernels then cancel.
  Filters are repacked once, when the program is loaded.
engine: rewrite
rules:
  - name: npu-conv
    match: conv(x, w, bias, strides=s, pads=p)
    when: [dtype(x) == f32, rank(x) == 4]
    to: |
      y = npu_conv(transpose(x, perm=[0, 2, 3, 1]), transpose(w, perm=[0, 2, 3, 1]), bias, strides=s, pads=p)
      transpose(y, perm=[0, 3, 1, 2])

  - name: npu-depthwise
    match: conv(x, w, bias, strides=s, pads=p, group=g)
    when: [dtype(x) == f32, rank(x) == 4, g > 1, "g == shape(x)[1]", "g == shape(w)[0]"]
    to: |
      y = npu_depthwise(transpose(x, perm=[0, 2, 3, 1]), transpose(w, perm=[1, 2, 3, 0]), bias, strides=s, pads=p)
      transpose(y, perm=[0, 3, 1, 2])

  - name: npu-add
    match: add(a, b)
    when: [dtype(a) == f32, rank(a) == 4, shape(a) == shape(b)]
    to: transpose(npu_add(transpose(a, perm=[0, 2, 3, 1]), transpose(b, perm=[0, 2, 3, 1])), perm=[0, 3, 1, 2])

  - name: npu-max-pool
    match: max_pool(x, kernel_shape=k, strides=s, pads=p)
    when: [dtype(x) == f32, rank(x) == 4]
    to: transpose(npu_max_pool(transpose(x, perm=[0, 2, 3, 1]), kernel_shape=k, strides=s, pads=p), perm=[0, 3, 1, 2])

  # A kernel clamps its result for nothing, so these take in the activation that follows it.
  - name: npu-conv-relu
    match: relu(transpose(npu_conv(x, w, bias, strides=s, pads=p), perm=back))
    to: transpose(npu_conv(x, w, bias, strides=s, pads=p, low=0), perm=back)

  - name: npu-conv-clip
    match: clip(transpose(npu_conv(x, w, bias, strides=s, pads=p), perm=back), low, high)
    when: [rank(low) == 0, rank(high) == 0]
    to: transpose(npu_conv(x, w, bias, strides=s, pads=p, low=value(low), high=value(high)), perm=back)

  - name: npu-depthwise-relu
    match: relu(transpose(npu_depthwise(x, w, bias, strides=s, pads=p), perm=back))
    to: transpose(npu_depthwise(x, w, bias, strides=s, pads=p, low=0), perm=back)

  - name: npu-depthwise-clip
    match: clip(transpose(npu_depthwise(x, w, bias, strides=s, pads=p), perm=back), low, high)
    when: [rank(low) == 0, rank(high) == 0]
    to: transpose(npu_depthwise(x, w, bias, strides=s, pads=p, low=value(low), high=value(high)), perm=back)

  - name: npu-add-relu
    match: relu(transpose(npu_add(a, b), perm=back))
    to: transpose(npu_add(a, b, low=0), perm=back)
