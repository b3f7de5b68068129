extends: gradients
ops: [./ops.yaml]
