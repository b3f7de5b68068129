doc: An Arm Cortex-M7, which runs the kernels of the Cortex-M4.
extends: ./cortex_m4.yaml
