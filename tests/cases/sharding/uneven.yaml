doc: The same, where only two of a device's six tiles are for transfers.
extends: ./small.yaml
target: { tiles: 6, io_tiles: 2, least_io_tiles: 2, alignment: 4 }
