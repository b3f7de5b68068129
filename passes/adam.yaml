doc: Adam, with its bias correction.
engine: optimiser
hyperparameters: { learning_rate: 0.001, beta1: 0.9, beta2: 0.999, epsilon: 1.0e-8 }
requires: learning_rate >= 0 and min(beta1, beta2) >= 0 and max(beta1, beta2) < 1 and epsilon > 0
state:
  mean: add(mul(mean, beta1), mul(gradient, 1 - beta1))
  variance: add(mul(variance, beta2), mul(mul(gradient, gradient), 1 - beta2))
update: |
  rate = div(learning_rate, sub(1, pow(tensor(beta1, dtype(step)), step)))
  correction = sub(1, pow(tensor(beta2, dtype(step)), step))
  sub(weight, div(mul(mean, rate), add(sqrt(div(variance, correction)), epsilon)))
