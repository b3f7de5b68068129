extends: default
target: ../layouts/four_tiles.yaml
