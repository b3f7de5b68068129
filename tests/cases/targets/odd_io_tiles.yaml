extends: default
target: { tiles: 64, io_tiles: 33 }
