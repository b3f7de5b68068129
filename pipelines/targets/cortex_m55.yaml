doc: An Arm Cortex-M55 or M85. It adds kernels for Helium, and keeps the Cortex-M4's for the layers that those don't take.
extends: ./cortex_m4.yaml
kernel_code: 500B

ops:
  - ./cortex/helium/packing.yaml
  - ./cortex/helium/products.yaml
  - ./cortex/helium/depthwise.yaml
  - ./cortex/helium/add.yaml
  - ./cortex/helium/pools.yaml
rules:
  - ./cortex/helium/rules.yaml
edits:
  - { before: fit, insert: [./cortex/helium/partial_sums.yaml] }
