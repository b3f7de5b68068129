doc: As `default`, and also splits and recomputes. With a budget, it does only as much of that as it takes.
extends: default
edits:
  - after: fuse
    insert: [fit]
