doc: An Arm Cortex-M4 or M33. The kernels use the dual multiply-adds of the DSP extension there.
extends: ./cortex_m3.yaml
kernel_code: 1000B
costs: { kernel: 1 }
