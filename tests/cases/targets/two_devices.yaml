extends: default
target: { devices: 2, tiles: 4, io_tiles: 2, least_io_tiles: 2, alignment: 8 }
