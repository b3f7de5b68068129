doc: Shards even the weights of a small example.
extends: sharded
parameters:
  least: 32
