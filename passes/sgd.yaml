doc: Stochastic gradient descent with momentum.
engine: optimiser
hyperparameters: { learning_rate: 0.001, momentum: 0.9 }
requires: learning_rate >= 0 and momentum >= 0 and momentum < 1
state:
  velocity: add(mul(velocity, momentum), gradient)
update: sub(weight, mul(velocity, learning_rate))
