doc: The NPU, with splitting. Each test's budget is its two memories together, so that it splits no more than it must.
extends: smallest
target: ./npu.yaml
