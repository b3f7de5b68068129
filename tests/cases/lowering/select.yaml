extends: default
edits:
  - after: inline
    insert:
      - select: { outputs: [y] }
