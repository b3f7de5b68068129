doc: >
  The mean cross-entropy of the first output, whose last axis holds each class's logit, and the new input `labels`,
  which holds the index of the right class.
engine: loss
requires: rank(output) > 0
input: labels
input_dtype: i64
input_shape: shape(output)[:-1]
value: |
  chosen = gather_elements(log_softmax(output, axis=-1), unsqueeze(target, axes=[-1]), axis=-1)
  neg(reduce_mean(chosen, axes=range(rank(output)), keepdims=false))
