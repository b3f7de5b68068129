doc: A machine that is small enough to read.
tiles: 4
alignment: 4
