doc: The mean of the squared differences between the first output and the new input `targets`.
engine: loss
input: targets
input_dtype: dtype(output)
input_shape: shape(output)
# A square may be more than an f16 holds, though the mean is not.
value: |
  is_half = dtype(output) in [f16, bf16]
  error = if is_half then sub(cast(output, to=f32), cast(target, to=f32)) else sub(output, target)
  mean = reduce_mean(mul(error, error), axes=range(rank(output)), keepdims=false)
  if is_half then cast(mean, to=dtype(output)) else mean
