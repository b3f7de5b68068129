doc: A machine that has IO tiles.
extends: default
target: { tiles: 3, io_tiles: 2, least_io_tiles: 2 }
