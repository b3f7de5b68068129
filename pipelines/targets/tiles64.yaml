doc: One device of 64 tiles, each with a memory of its own. tuck simulates it.
tiles: 64
tile_memory: 16MiB
alignment: 8
