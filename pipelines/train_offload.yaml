doc: >
  As `train_smallest`, with the optimiser's state in remote memory, and long-lived activations too where that helps.
extends: train
edits:
  - after: fuse
    insert:
      - fit: { extra_flops: 39, moves: [split, recompute, offload], remote_state: true }
