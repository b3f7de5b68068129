doc: The NPU, with as much splitting as its 4 MiB of RAM needs.
extends: smallest
target: ./npu.yaml
