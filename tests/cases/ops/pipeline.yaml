doc: The default pipeline, with ops and a rule of its own.
extends: default
ops: [./declared.yaml]
edits:
  - { after: simplify, insert: [./gating.yaml] }
