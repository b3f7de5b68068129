doc: An Arm Cortex-M0, M0+ or M23. The kernels make no unaligned access there.
extends: ./cortex_m3.yaml
kernel_code: 1400B
costs: { kernel: 5.1, operation: 3, step: 40, byte: 1 }
