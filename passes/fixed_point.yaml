doc: >
  Replaces the float scales of a quantized model by fixed-point factors, so that its layers run in integers alone.
  Each result may move by one step. The Cortex-M targets run it before `simplify`.
engine: rewrite
rules:
  - ./rules/quantization.yaml
  - ./rules/fixed_point.yaml
