doc: Rewrites the graph for the least arithmetic, then the fewest ops, and computes equal ops once.
engine: rewrite
rules:
  - ./rules/arithmetic.yaml
  - ./rules/views.yaml
  - ./rules/activations.yaml
  - ./rules/normalizations.yaml
  - ./rules/weights.yaml
  - ./rules/windows.yaml
  - ./rules/quantization.yaml
  - ./rules/blocks.yaml
  - ./rules/halves.yaml
