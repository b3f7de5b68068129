doc: Normalizations that exporters spell out, as one op each.
engine: rewrite
rules:
  - name: layer-normalization
    doc: The definition of a layer norm over the last axis.
    match: >
      add(mul(div(sub(x, reduce_mean(x, axes=[-1])),
                  sqrt(add(reduce_mean(pow(sub(x, reduce_mean(x, axes=[-1])), 2), axes=[-1]), epsilon))),
              scale),
          bias)
    when: [is_constant(epsilon) and rank(epsilon) == 0, rank(scale) == 1 and rank(bias) == 1, "shape(scale) == shape(x)[-1:]", shape(bias) == shape(scale)]
    to: layer_normalization(x, scale, bias, epsilon=value(epsilon))
    rounding: true

  - name: rms-normalization
    doc: The definition of an RMS norm over the last axis.
    match:
      - mul(mul(x, reciprocal(sqrt(add(reduce_mean(pow(x, 2), axes=[-1]), epsilon)))), scale)
      - mul(div(x, sqrt(add(reduce_mean(pow(x, 2), axes=[-1]), epsilon))), scale)
    when: [is_constant(epsilon) and rank(epsilon) == 0, "shape(scale) == shape(x)[-1:]"]
    to: rms_normalization(x, scale, epsilon=value(epsilon))
    rounding: true
