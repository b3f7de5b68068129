# Activations and other elementwise ops. Each is one kernel, so it runs as one step, in place.

- op: clip
  doc: The operand held between two bounds. Where they cross, the upper one wins.
  inputs: [x, low, high]
  body: min(max(x, low), high)
  gradient:
    x: where(and(greater(out, low), less(out, high)), grad, 0)
  onnx: { name: Clip }

- op: leaky_relu
  doc: The operand, scaled where it is negative.
  inputs: [x]
  attributes:
    alpha: { type: float, default: 0.01, doc: The slope below zero. }
  body: where(less(x, 0), mul(x, alpha), x)
  onnx: { name: LeakyRelu }

- op: prelu
  doc: The operand, scaled by `slope` where it is negative.
  inputs: [x, slope]
  body: where(less(x, 0), mul(x, slope), x)
  onnx: { name: PRelu }

- op: thresholded_relu
  doc: The operand where it exceeds a threshold, and otherwise 0.
  inputs: [x]
  attributes:
    alpha: { type: float, default: 1.0, doc: The threshold. }
  body: where(greater(x, alpha), x, 0)
  onnx: { name: ThresholdedRelu }

- op: shrink
  doc: The operand moved towards zero by `bias`, or 0 where it lies within `lambd` of zero.
  inputs: [x]
  attributes:
    bias: { type: float, default: 0.0, doc: How far the other elements move. }
    lambd: { type: float, default: 0.5, doc: The greatest magnitude that becomes 0. }
  # Integers go through f64, unless that would only lose their digits.
  body: |
    real = if is_float(x) then x else cast(x, to=f64)
    moved = if is_float(x) or bias == int(bias) and bias >= 0 and bias < 128 then x else real
    is_low = less(real, -lambd)
    y = where(is_low, add(moved, bias), where(greater(real, lambd), sub(moved, bias), 0))
    if dtype(y) == dtype(x) then y else cast(y, to=dtype(x))
  onnx: { name: Shrink }

- op: elu
  doc: The operand where it is positive, and otherwise `alpha * (exp(x) - 1)`.
  inputs: [x]
  attributes:
    alpha: { type: float, default: 1.0, doc: How far below zero the result can go. }
  # The `min` keeps the branch that is not taken finite, and so its gradient too.
  body: where(less(x, 0), mul(expm1(min(x, 0)), alpha), x)
  onnx: { name: Elu }

- op: selu
  doc: A scaled `elu`, whose defaults preserve the mean and the variance.
  inputs: [x]
  attributes:
    alpha: { type: float, default: 1.6732632, doc: The `alpha` of the `elu`. }
    gamma: { type: float, default: 1.050701, doc: The scale. }
  body: mul(elu(x, alpha=alpha), gamma)
  onnx: { name: Selu }

- op: celu
  doc: The operand where it is positive, and otherwise `alpha * (exp(x / alpha) - 1)`.
  inputs: [x]
  attributes:
    alpha: { type: float, default: 1.0, doc: How far below zero the result can go. }
  require:
    - { that: alpha != 0, otherwise: "`alpha` divides, so it can't be 0" }
  body: where(less(x, 0), mul(expm1(div(min(x, 0), alpha)), alpha), x)
  onnx: { name: Celu }

- op: gelu
  doc: The operand times the chance that a standard normal variable lies below it.
  inputs: [x]
  attributes:
    approximate:
      type: text
      one_of: [none, tanh]
      default: none
      doc: Whether a `tanh` of a cubic stands in for the error function.
  body: |
    odd = if approximate == "none"
      then erf(mul(x, 0.7071067811865476))
      else tanh(mul(x, add(mul(mul(x, x), 0.044715 * 0.7978845608028654), 0.7978845608028654)))
    mul(mul(x, 0.5), add(odd, 1))
  gradient:
    x: |
      square = mul(x, x)
      is_exact = approximate == "none"
      odd = if is_exact then erf(mul(x, 0.7071067811865476))
        else tanh(mul(x, add(mul(square, 0.044715 * 0.7978845608028654), 0.7978845608028654)))
      slope = if is_exact then mul(exp(mul(square, -0.5)), 0.7978845608028654)
        else mul(sub(1, mul(odd, odd)), add(mul(square, 3 * 0.044715 * 0.7978845608028654), 0.7978845608028654))
      mul(grad, mul(add(add(odd, 1), mul(x, slope)), 0.5))
  onnx: { name: Gelu }

- op: swish
  doc: "`x * sigmoid(alpha * x)`, which is also called SiLU when `alpha` is 1."
  inputs: [x]
  attributes:
    alpha: { type: float, default: 1.0, doc: The steepness of the sigmoid. }
  body: mul(x, sigmoid(if alpha == 1 then x else mul(x, alpha)))
  onnx: { name: Swish }

- op: hard_sigmoid
  doc: The line `alpha * x + beta`, held between 0 and 1.
  inputs: [x]
  attributes:
    alpha: { type: float, default: 0.2, doc: The slope. }
    beta: { type: float, default: 0.5, doc: The value at zero. }
  body: clip(add(mul(x, alpha), beta), 0, 1)
  onnx: { name: HardSigmoid }

- op: hard_swish
  doc: The operand times its `hard_sigmoid` of slope 1/6.
  inputs: [x]
  body: mul(x, hard_sigmoid(x, alpha=1 / 6))
  onnx: { name: HardSwish }

- op: softplus
  doc: "`log(1 + exp(x))`, in a form that never overflows."
  inputs: [x]
  body: add(relu(x), log1p(exp(neg(abs(x)))))
  gradient:
    x: mul(grad, sigmoid(x))
  onnx: { name: Softplus }

- op: log_add_exp
  doc: "`log(exp(a) + exp(b))`, in a form that never overflows."
  inputs: [a, b]
  # Equal infinities have no difference.
  body: add(max(a, b), log1p(exp(neg(where(equal(a, b), 0, abs(sub(a, b)))))))
  gradient:
    a: mul(grad, sigmoid(sub(a, b)))
    b: mul(grad, sigmoid(sub(b, a)))

- op: softsign
  doc: "`x / (1 + |x|)`."
  inputs: [x]
  body: div(x, add(abs(x), 1))
  onnx: { name: Softsign }

- op: mish
  doc: "`x * tanh(softplus(x))`."
  inputs: [x]
  body: mul(x, tanh(softplus(x)))
  onnx: { name: Mish }

- op: swiglu
  doc: The `swish` of a gate, times a value.
  inputs: [gate, x]
  attributes:
    alpha: { type: float, default: 1.0, doc: The `alpha` of the `swish`. }
  body: mul(swish(gate, alpha=alpha), x)
  onnx: { name: SwiGLU }

- op: geglu
  doc: The `gelu` of a gate, times a value.
  inputs: [gate, x]
  attributes:
    approximate: { type: text, one_of: [none, tanh], default: none, doc: The form of the `gelu`. }
  body: mul(gelu(gate, approximate=approximate), x)
  onnx: { name: GeGLU }

- op: pow_by_integer
  doc: Floats to an integer power, whose sign is right even where no float holds the exponent.
  inputs: [x, exponent]
  require:
    - { that: is_float(x) and is_integer(exponent), otherwise: it takes floats and integers }
  # A large odd exponent rounds to an even float. The reciprocal tells -0 from 0.
  body: |
    real = cast(exponent, to=dtype(x))
    is_odd_lost = and(equal(bitwise_and(exponent, 1), 1), equal(fmod(real, 2), 0))
    is_negative = or(less(x, 0), less(reciprocal(x), 0))
    power = pow(x, real)
    where(and(is_odd_lost, is_negative), neg(power), power)

- op: is_inf
  doc: Whether the operand is infinite.
  inputs: [x]
  attributes:
    detect_negative: { type: bool, default: true, doc: Whether negative infinity counts. }
    detect_positive: { type: bool, default: true, doc: Whether positive infinity counts. }
  require:
    - { that: is_float(x), otherwise: only floats can be infinite }
  # Nothing equals NaN, so that detects neither.
  body: |
    if detect_negative and detect_positive then equal(abs(x), inf)
    else equal(x, if detect_negative then -inf else if detect_positive then inf else nan)
  onnx: { name: IsInf }
