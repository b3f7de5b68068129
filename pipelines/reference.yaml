doc: Folds constants, and does nothing else. No bytes are reused, so it is the baseline for every other pipeline.
passes:
  - fold
  - lower
