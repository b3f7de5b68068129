doc: >
  As `train`, and also computes activations again for their gradients, and splits. With a budget, it does only as much
  of that as it takes.
extends: train
edits:
  - after: fuse
    insert:
      - fit: { extra_flops: 39 }
