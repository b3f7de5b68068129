doc: As `default`, and also returns `grad.NAME` for each weight, the gradient of the sum of the first output.
extends: default
edits:
  - after: inline
    insert: [autodiff]
