doc: As `train`, but each replica holds and updates only its shard of every large weight and of its optimiser state.
extends: train
parameters:
  least: 16KiB
edits:
  - after: fuse
    insert:
      - shard: { least: $least }
