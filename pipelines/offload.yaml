doc: >
  As `smallest`, with the weights in remote memory, and long-lived activations too where that helps. All that is
  local is in the arena.
extends: default
edits:
  - after: fuse
    insert:
      - fit: { moves: [split, recompute, offload], remote_weights: true }
