doc: A small NPU beside a CPU. It works on NHWC images in its own SRAM, 16 channels at a time.
alignment: 64
memories:
  sram: { size: 256KiB }
  dram: { size: 4MiB, cost: 8 }
inputs: dram
outputs: dram
# A call is cheap to start, and nothing has a cache.
costs: { step: 2000, cache: 0 }

ops:
  - ./kernels/convolutions.yaml
  - ./kernels/elementwise.yaml
  - ./kernels/pools.yaml
rules:
  - ./rules.yaml
passes:
  # The CPU takes the classifier at the end, but is far too slow for a conv.
  - legalize:
      allow: [npu_*, transpose, reshape, reduce, matmul, add]
