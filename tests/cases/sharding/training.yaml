doc: Trains with Adam, and shards even the weights of a small example.
extends: train_sharded
parameters:
  least: 32
  optimiser: adam
