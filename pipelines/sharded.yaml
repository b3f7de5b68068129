doc: As `default`, but each replica holds only its shard of every large weight, and gathers the whole for each use.
extends: default
parameters:
  least: 16KiB
edits:
  - after: fuse
    insert:
      - shard: { least: $least }
