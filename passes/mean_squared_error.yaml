doc: The mean of the squared differences between the first output and the new input `targets`.
engine: loss
input: targets
input_dtype: dtype(output)
input_shape: shape(output)
value: |
  error = sub(output, target)
  reduce_mean(mul(error, error), axes=range(rank(output)), keepdims=false)
