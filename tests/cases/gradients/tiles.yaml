extends: ../layouts/small.yaml
edits:
  - before: inplace
    insert: [autodiff]
