doc: One step of training. It adds a loss, takes its gradients, and updates each weight in place.
extends: default
parameters:
  loss: mean_squared_error
  optimiser: sgd
  learning_rate: 0.001
  frozen: []
edits:
  - after: inline
    insert:
      - $loss
      - autodiff: { frozen: $frozen, freeze_statistics: true, average: true }
      - $optimiser: { hyperparameters: { learning_rate: $learning_rate } }
